#include "jailctl/cli.h"
#include "jailctl/client.h"
#include "jailctl/commands.h"

int command_stop(int argc, char **argv)
{
    const CliSyntax syntax = {
        "stop", "[NAME]", "Ends a jail's commands, brings its commits home and ends it.", .max_arguments = 1};
    if (!cli_parse(&syntax, &argc, &argv))
        return EXIT_USAGE;
    g_autoptr(GError) error = NULL;
    g_autoptr(GDBusConnection) connection = client_connect(&error);
    g_auto(GVariantDict) arguments = G_VARIANT_DICT_INIT(NULL);
    client_name_jail(&arguments, argv[1]);
    g_autoptr(GVariant) answer =
        connection ? client_call(connection, "Stop", g_variant_dict_end(&arguments), NULL, &error) : NULL;
    if (!answer)
        return cli_fail(error);
    client_say_notices(answer);
    return EXIT_SUCCESS;
}
