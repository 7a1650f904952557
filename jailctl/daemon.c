#include <string.h>

#include "jailctl/cli.h"
#include "jailctl/client.h"
#include "jailctl/commands.h"

int command_daemon(int argc, char **argv)
{
    const CliSyntax syntax = {
        "daemon", "stop", "Withdraws every request, and ends every jail and the daemon.", NULL, 1, 1, false};
    if (!cli_parse(&syntax, &argc, &argv))
        return EXIT_USAGE;
    if (strcmp(argv[1], "stop") != 0) {
        cli_say("usage: jailctl daemon stop");
        return EXIT_USAGE;
    }
    g_autoptr(GDBusConnection) connection = client_connect_if_running();
    if (!connection)
        return EXIT_SUCCESS;
    /* An idle daemon may be gone before its answer is sent. */
    g_autoptr(GVariant) answer = client_call(connection, "ShutDown", NULL, NULL, NULL);
    while (!g_dbus_connection_is_closed(connection))
        g_usleep(10 * G_TIME_SPAN_MILLISECOND);
    return EXIT_SUCCESS;
}
