#include "jailctl/cli.h"
#include "jailctl/client.h"
#include "jailctl/commands.h"
#include "jailctl/table.h"

int command_ls(int argc, char **argv)
{
    gboolean as_json = FALSE;
    const GOptionEntry options[] = {CLI_JSON_OPTION(as_json), G_OPTION_ENTRY_NULL};
    if (!cli_parse(&(CliSyntax){"ls", NULL, "Lists the running jails.", .options = options}, &argc, &argv))
        return EXIT_USAGE;
    g_autoptr(GError) error = NULL;
    g_autoptr(JsonArray) rows = client_list("List", &error);
    return rows ? table_print(rows, (const char *[]){"name", "state", "started", "worktree", NULL}, as_json)
                : cli_fail(error);
}
