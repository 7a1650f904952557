#include "jailctl/agent-install.h"

#include <signal.h>
#include <sys/file.h>
#include <sys/prctl.h>

#include "common/channel.h"
#include "common/project.h"
#include "jailctl/cli.h"
#include "jailctl/relay.h"
#include "jaild/agents/layer.h"
#include "jaild/launch.h"

#define INSTALLER (GUEST_SHARE "/tools/install-agent")
#define TIME_LIMIT "timeout=30m"

static int take_turn(const AgentProfile *profile, const char *staging, GError **error)
{
    g_autofree char *parent = g_path_get_dirname(staging);
    g_autofree char *path = g_strconcat(staging, ".lock", NULL);
    if (!dirs_make(parent, error))
        return -1;
    autofd int lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) != 0)
        cli_say("waiting for another jailctl, which is installing %s", profile->title);
    if (lock < 0 || flock(lock, LOCK_EX) != 0) {
        fail_errno(error, "cannot lock %s", path);
        return -1;
    }
    return g_steal_fd(&lock);
}

/* Succeeds once no guest can write the folder. Usually there is no such jail. */
static bool stop_jail_on(GDBusConnection *connection, const char *staging, GError **error)
{
    g_autoptr(GError) fault = NULL;
    g_autoptr(GVariant) answer =
        client_call(connection, "Stop", g_variant_new_parsed("{'folder': <%^ay>}", staging), NULL, &fault);
    return answer || g_str_has_prefix(fault->message, LAUNCH_NO_JAIL) ||
           fail(error, "nothing was installed, as a jail may still be writing in %s: %s", staging,
                fault->message);
}

static int run_installer(GDBusConnection *connection, const AgentProfile *profile, const char *version,
                         const char *image, const char *staging)
{
    /* The input and output are for the agent that starts next. */
    autofd int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    dup2(nothing, STDIN_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    char *argv[] = {INSTALLER,       profile->name,           profile->package,
                    (char *)version, profile->native_package, NULL};
    g_autofree char *image_flag = image ? g_strconcat("image=", image, NULL) : NULL;
    g_auto(GStrv) environment = g_get_environ();
    g_auto(GVariantDict) arguments = G_VARIANT_DICT_INIT(NULL);
    relay_describe_command(&arguments, argv, false);
    g_variant_dict_insert(&arguments, "folder", "^ay", staging);
    g_variant_dict_insert(&arguments, "bare", "b", TRUE);
    g_variant_dict_insert(&arguments, "allow", "^aay", (const char *[]){"@npm", NULL});
    g_variant_dict_insert(&arguments, "flags", "^aay", (const char *[]){TIME_LIMIT, image_flag, NULL});
    g_variant_dict_insert(&arguments, "environment", "^aay", environment);
    return relay_session(connection, "Run", g_variant_dict_end(&arguments), STATUS_JAIL_FAILED);
}

static bool install(const AgentProfile *profile, const char *version, const char *image, GError **error)
{
    g_autofree char *staging = project_staging_folder(profile->name);
    g_autofree char *before = layer_find(profile->name);
    autofd int lock = take_turn(profile, staging, error);
    g_autofree char *now = layer_find(profile->name);
    if (lock < 0 || (!version && g_strcmp0(before, now) != 0))
        return lock >= 0;
    g_autoptr(GDBusConnection) connection = client_connect(error);
    if (!connection)
        return false;
    /* What an interrupted installation left. The daemon finds a jail only by a folder that exists. */
    mkdir(staging, 0700);
    if (!stop_jail_on(connection, staging, error))
        return false;
    layer_delete_tree(staging);
    if (mkdir(staging, 0700) != 0)
        return fail_errno(error, "cannot create the folder %s", staging);

    cli_say("installing %s from npm, in a jail of its own", profile->title);
    int status = run_installer(connection, profile, version ? version : "latest", image, staging);
    if (!stop_jail_on(connection, staging, error))
        return false;
    bool is_installed = status == 0 ? layer_adopt(profile->name, staging, error)
                                    : fail(error, "%s was not installed (status %d)%s", profile->title,
                                           status, now ? "; the release that you had stays" : "");
    layer_delete_tree(staging);
    return is_installed;
}

int agent_install(char **words, const char *image)
{
    const char *version = words[0] ? words[1] : NULL;
    if (!words[0] || !agent_profile_exists(words[0]) ||
        (version && (words[2] || !g_regex_match_simple("^[A-Za-z0-9][A-Za-z0-9.+-]{0,63}$", version,
                                                       G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0)))) {
        cli_say("usage: jailctl run --update AGENT [VERSION], as in `jailctl run --update claude`");
        return STATUS_JAIL_FAILED;
    }
    g_autoptr(GError) error = NULL;
    g_autoptr(AgentProfile) profile = agent_profile_load(words[0], &error);
    if (profile && install(profile, version, image, &error))
        return 0;
    cli_fail(error);
    return STATUS_JAIL_FAILED;
}

static void end_with_parent(gpointer data)
{
    prctl(PR_SET_PDEATHSIG, SIGHUP);
}

bool agent_install_if_missing(const AgentProfile *profile, const char *image, GError **error)
{
    g_autofree char *installation = layer_find(profile->name);
    if (installation)
        return true;
    g_autofree char *self = dirs_installed("bin", "jailctl", NULL);
    g_autofree char *image_option = image ? g_strconcat("--image=", image, NULL) : g_strdup("--");
    int status = 0;
    return g_spawn_sync(NULL, (char *[]){self, "run", "--update", image_option, profile->name, NULL}, NULL,
                        G_SPAWN_DEFAULT, end_with_parent, NULL, NULL, NULL, &status, error) &&
           (status == 0 || fail(error, "so %s did not start; the same command tries again", profile->title));
}
