#include <string.h>

#include "jailctl/cli.h"
#include "jailctl/commands.h"
#include "jailctl/relay.h"

int command_exec(int argc, char **argv)
{
    /* The name can be left out only before "--", which the parser drops. */
    bool is_named = argc < 2 || strcmp(argv[1], "--") != 0;
    const CliSyntax syntax = {
        "exec", "[NAME] -- COMMAND [ARG...]", "Runs another command in a running jail.", NULL, 1, -1, true};
    if (!cli_parse(&syntax, &argc, &argv))
        return EXIT_USAGE;
    char **command = argv + 1 + is_named;
    if (is_named && g_strcmp0(command[0], "--") == 0)
        command++;
    if (!command[0]) {
        cli_say("usage: jailctl exec %s", syntax.arguments);
        return EXIT_USAGE;
    }

    g_autoptr(GError) error = NULL;
    g_autoptr(GDBusConnection) connection = client_connect(&error);
    if (!connection)
        return cli_fail(error);
    g_auto(GVariantDict) arguments = G_VARIANT_DICT_INIT(NULL);
    client_name_jail(&arguments, is_named ? argv[1] : NULL);
    relay_describe_command(&arguments, command, false);
    return relay_session(connection, "Exec", g_variant_dict_end(&arguments), EXIT_FAILURE);
}
