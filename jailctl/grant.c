/* `jailctl allow` and `jailctl revoke`. */
#include <stdio.h>

#include "common/units.h"
#include "jailctl/cli.h"
#include "jailctl/client.h"
#include "jailctl/commands.h"
#include "jaild/policy/words.h"

enum {
    MAX_SECONDS = 365 * 86400,
};

/* The last argument, as a canonical pattern. Says what is wrong with it. */
static char *take_host(int argc, char **argv, bool is_allow)
{
    g_autoptr(GError) error = NULL;
    const char *word = argv[argc - 1];
    g_autofree char *host = word_pattern_or_preset(word, &error);
    if (!host)
        cli_say("%s", error->message);
    else if (*host == '@' && is_allow)
        cli_say("%s is a preset; add it to the worktree's running jail with `jailctl run --allow %s true`",
                host, host);
    else if (*host == '@')
        cli_say("%s is a preset; revoke each of its hosts, which `jailctl explain` lists", host);
    else
        return g_steal_pointer(&host);
    return NULL;
}

static bool parse_duration(const char *text, guint64 *seconds)
{
    g_autoptr(GError) error = NULL;
    if (!units_parse_duration(text, seconds, &error))
        cli_say("--for: %s", error->message);
    else if (*seconds == 0 || *seconds > MAX_SECONDS)
        cli_say("--for takes 1s to 365d; without it, the host is allowed until the jail ends");
    else
        return true;
    return false;
}

static GVariant *call(const char *method, const char *name, const char *host, guint64 seconds, GError **error)
{
    g_autoptr(GDBusConnection) connection = client_connect_if_running();
    if (!connection) {
        fail(error,
             "no jail is running; to allow or deny a host for later ones, use [network] in your settings");
        return NULL;
    }
    g_auto(GVariantDict) arguments = G_VARIANT_DICT_INIT(NULL);
    client_name_jail(&arguments, name);
    g_variant_dict_insert(&arguments, "host", "^ay", host);
    g_variant_dict_insert(&arguments, "seconds", "t", seconds);
    return client_call(connection, method, g_variant_dict_end(&arguments), NULL, error);
}

int command_allow(int argc, char **argv)
{
    g_autofree char *duration = NULL;
    const GOptionEntry options[] = {
        {"for", 0, 0, G_OPTION_ARG_FILENAME, &duration, "For this long, and not until the jail ends",
         "DURATION"},
        G_OPTION_ENTRY_NULL,
    };
    const CliSyntax syntax = {"allow", "[NAME] HOST", "Lets a running jail reach a host.", options, 1,
                              2,       false};
    guint64 seconds = 0;
    if (!cli_parse(&syntax, &argc, &argv) || (duration && !parse_duration(duration, &seconds)))
        return EXIT_USAGE;
    g_autofree char *host = take_host(argc, argv, true);
    if (!host)
        return EXIT_USAGE;
    g_autoptr(GError) error = NULL;
    g_autoptr(GVariant) answer = call("Allow", argc > 2 ? argv[1] : NULL, host, seconds, &error);
    if (!answer)
        return cli_fail(error);
    const char *name = "";
    g_variant_lookup(answer, "name", "&s", &name);
    g_autofree char *time = units_format_duration(seconds);
    printf("%s can reach %s %s%s.\n", name, host, seconds ? "for " : "until it ends", seconds ? time : "");
    return EXIT_SUCCESS;
}

int command_revoke(int argc, char **argv)
{
    const CliSyntax syntax = {
        "revoke", "[NAME] HOST", "Refuses a host to a running jail, and cuts its connections there.", NULL, 1,
        2,        false};
    g_autofree char *host = cli_parse(&syntax, &argc, &argv) ? take_host(argc, argv, false) : NULL;
    if (!host)
        return EXIT_USAGE;
    g_autoptr(GError) error = NULL;
    g_autoptr(GVariant) answer = call("Revoke", argc > 2 ? argv[1] : NULL, host, 0, &error);
    if (!answer)
        return cli_fail(error);
    const char *name = "";
    guint cut = 0;
    g_variant_lookup(answer, "name", "&s", &name);
    g_variant_lookup(answer, "cut", "u", &cut);
    printf("%s can no longer reach %s; %u %s cut.\n", name, host, cut,
           cut == 1 ? "connection was" : "connections were");
    return EXIT_SUCCESS;
}
