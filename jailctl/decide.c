/* `jailctl approve` and `jailctl deny`. */
#include <string.h>

#include "common/io.h"
#include "jailctl/cli.h"
#include "jailctl/client.h"
#include "jailctl/commands.h"

/* The story is the one that the agent hears. Its part after the approval says what came of it. */
static int report_outcome(GUnixFDList *fds)
{
    autofd int story = g_unix_fd_list_get(fds, 0, NULL);
    for (bool is_approved = false;;) {
        g_autofree char *line = io_read_line(story, 1 << 16);
        if (!line) {
            cli_say("approved, but the outcome is not known; see `jailctl audit`");
            return EXIT_FAILURE;
        }
        if (strcmp(line, "done") == 0 || strcmp(line, "failed") == 0)
            return strcmp(line, "done") == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
        if (is_approved && g_str_has_prefix(line, "say "))
            cli_say("%s", line + strlen("say "));
        is_approved |= g_str_has_prefix(line, "say approved");
    }
}

static int decide(const char *id_text, const char *scope, const char *reason)
{
    guint64 id = 0;
    if (!g_ascii_string_to_unsigned(id_text, 10, 1, G_MAXINT64, &id, NULL)) {
        cli_say("\"%s\" is not a request's number; `jailctl pending` lists them", id_text);
        return EXIT_USAGE;
    }
    g_autoptr(GError) error = NULL;
    g_autoptr(GUnixFDList) fds = NULL;
    g_autoptr(GDBusConnection) connection = client_connect(&error);
    if (!connection)
        return cli_fail(error);
    g_autoptr(GVariant) answer =
        client_call(connection, "Decide",
                    g_variant_new_parsed("{'id': <%x>, %s: <%^ay>}", (gint64)id, scope ? "scope" : "reason",
                                         scope ? scope : reason),
                    &fds, &error);
    if (!answer)
        return cli_fail(error);
    return scope && fds ? report_outcome(fds) : EXIT_SUCCESS;
}

int command_approve(int argc, char **argv)
{
    g_autofree char *scope = NULL;
    const GOptionEntry options[] = {
        {"scope", 0, 0, G_OPTION_ARG_FILENAME, &scope,
         "Cover more than this request, as `jailctl pending` offers", "SCOPE"},
        G_OPTION_ENTRY_NULL,
    };
    const CliSyntax syntax = {
        "approve", "ID", "Approves a request, and waits to see it carried out.", options, 1, 1, false};
    return cli_parse(&syntax, &argc, &argv) ? decide(argv[1], scope ? scope : "once", NULL) : EXIT_USAGE;
}

int command_deny(int argc, char **argv)
{
    g_autofree char *reason = NULL;
    const GOptionEntry options[] = {
        {"reason", 0, 0, G_OPTION_ARG_FILENAME, &reason, "Words for the agent", "TEXT"},
        G_OPTION_ENTRY_NULL,
    };
    const CliSyntax syntax = {"deny", "ID", "Denies a request.", options, 1, 1, false};
    return cli_parse(&syntax, &argc, &argv) ? decide(argv[1], NULL, reason ? reason : "") : EXIT_USAGE;
}
