#include "jailctl/cli.h"
#include "jailctl/commands.h"
#include "jailctl/detach-keys.h"
#include "jailctl/relay.h"

int command_attach(int argc, char **argv)
{
    const CliSyntax syntax = {"attach", "[NAME]",
                              "Returns to a detached command. " DETACH_KEYS " detaches again.",
                              .max_arguments = 1};
    if (!cli_parse(&syntax, &argc, &argv))
        return EXIT_USAGE;
    g_autoptr(GError) error = NULL;
    g_autoptr(GDBusConnection) connection = client_connect(&error);
    if (!connection)
        return cli_fail(error);
    g_auto(GVariantDict) arguments = G_VARIANT_DICT_INIT(NULL);
    client_name_jail(&arguments, argv[1]);
    return relay_session(connection, "Attach", g_variant_dict_end(&arguments), EXIT_FAILURE);
}
