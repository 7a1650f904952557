/* jailctl login: signs in to an agent's subscription for the jails alone. The agent's own login on the host
 * is never read, so renewing ours cannot end it. */
#include <stdio.h>

#include "common/host-tools.h"
#include "common/project.h"
#include "jailctl/cli.h"
#include "jailctl/commands.h"
#include "jailctl/login-reply.h"
#include "jaild/secrets/caller.h"

static char *find_browser(const Caller *caller)
{
    const char *const *environment = (const char *const *)caller->environment;
    const char *chosen = caller_variable(environment, "BROWSER");
    char *program = chosen ? caller_find_program(caller, chosen) : NULL;
    if (program && caller_is_in_worktree(caller, program))
        g_clear_pointer(&program, g_free);
    bool has_display =
        caller_variable(environment, "DISPLAY") || caller_variable(environment, "WAYLAND_DISPLAY");
    return program || !has_display ? program : host_tools_find("xdg-open", NULL);
}

/* A browser that we start must not end with our terminal. */
static void leave_session(gpointer unused)
{
    setsid();
}

static void show_url(const Provider *provider, const Caller *caller, char *browser, char *url,
                     bool is_listening)
{
    bool is_opened = browser && g_spawn_async("/", (char *[]){browser, url, NULL}, caller->environment,
                                              G_SPAWN_STDOUT_TO_DEV_NULL | G_SPAWN_STDERR_TO_DEV_NULL,
                                              leave_session, NULL, NULL, NULL);
    printf(is_opened ? "Sign in to %s in your browser. If it does not open, go to:\n\n%s\n\n"
                     : "To sign in to %s, open this address in a browser:\n\n%s\n\n",
           provider->title, url);
    puts(is_listening ? "If the browser ends on a page that does not load, paste that page's address here."
                      : "Then paste the code that it shows here.");
    fflush(stdout);
}

static bool log_in(const Provider *provider, bool may_open_browser, GError **error)
{
    g_auto(GStrv) environment = g_get_environ();
    /* xdg-open runs tools from PATH, which may lead into a checkout that a jail has written. */
    g_autoptr(Project) project = project_find(".", NULL);
    g_autoptr(Caller) caller =
        caller_new((const char *const *)environment, project && project->git_dir ? project->worktree : NULL);
    g_autofree char *browser = may_open_browser ? find_browser(caller) : NULL;
    g_autofree char *redirect = browser ? NULL : g_strdup(provider->paste_redirect);
    autofd int listener = redirect ? -1 : login_reply_listen(provider, &redirect, error);
    g_autoptr(OauthAttempt) attempt = redirect ? oauth_begin(provider, redirect, error) : NULL;
    if (!attempt)
        return false;
    show_url(provider, caller, browser, attempt->url, listener >= 0);

    g_autofree char *code = login_reply_wait(provider, attempt, listener, error);
    g_autofree char *account = NULL;
    g_autoptr(Tokens) tokens =
        code ? oauth_redeem(provider, attempt, code, (const char *const *)environment, &account, error)
             : NULL;
    autofd int lock = tokens ? tokens_lock(provider->agent, error) : -1;
    if (lock < 0 || !tokens_save(provider->agent, tokens, error))
        return false;
    printf("Logged in to %s%s%s, for `jailctl run %s`.\n", provider->title, account ? " as " : "",
           account ? account : "", provider->agent);
    return true;
}

static bool log_out(const Provider *provider, GError **error)
{
    /* With the lock, no renewal that is under way can write the file again. */
    autofd int lock = tokens_lock(provider->agent, error);
    bool existed = false;
    if (lock < 0 || !tokens_remove(provider->agent, &existed, error))
        return false;
    printf(existed ? "Logged out of %s, in running jails too.\n" : "Nobody was logged in to %s.\n",
           provider->agent);
    return true;
}

int command_login(int argc, char **argv)
{
    gboolean is_logout = FALSE;
    gboolean no_browser = FALSE;
    const GOptionEntry options[] = {
        {"logout", 0, 0, G_OPTION_ARG_NONE, &is_logout, "Delete the login", NULL},
        {"no-browser", 0, 0, G_OPTION_ARG_NONE, &no_browser,
         "Only print the address, for a browser elsewhere", NULL},
        G_OPTION_ENTRY_NULL,
    };
    const CliSyntax syntax = {
        .name = "login",
        .arguments = "AGENT",
        .summary = "Signs in to an agent's subscription. Jails use it without seeing its token.",
        .options = options,
        .min_arguments = 1,
        .max_arguments = 1,
    };
    if (!cli_parse(&syntax, &argc, &argv))
        return EXIT_USAGE;
    g_autoptr(GError) error = NULL;
    g_autoptr(Provider) provider = provider_load(argv[1], &error);
    return provider && (is_logout ? log_out(provider, &error) : log_in(provider, !no_browser, &error))
               ? EXIT_SUCCESS
               : cli_fail(error);
}
