/* jailctl forget: deletes an ended jail's journal. */
#include <stdio.h>

#include "common/text.h"
#include "common/units.h"
#include "jailctl/cli.h"
#include "jailctl/client.h"
#include "jailctl/commands.h"
#include "jaild/journal/kept.h"
#include "jaild/journal/limits.h"
#include "jaild/journal/only-copies.h"

/* The daemon holds a journal for a moment after its jail's last command has returned. */
#define PATIENCE (5 * G_TIME_SPAN_SECOND)
#define RETRY_TIME (20 * G_TIME_SPAN_MILLISECOND)

/* After a crash its deletes are not yet in the audit log, and a daemon that starts puts them there. */
static Journal *find_ended(const char *name, GError **error)
{
    g_autoptr(Journal) found = journal_find(name, ".", error);
    if (!found || journal_is_marked_ended(found))
        return g_steal_pointer(&found);

    g_autoptr(GDBusConnection) connection = client_connect(NULL);
    if (!journal_is_in_use(found))
        return g_steal_pointer(&found);
    fail(error, "jail %s is running; end it with `jailctl stop %s` first", found->name, found->name);
    return NULL;
}

static bool claim(Journal *journal, GError **error)
{
    for (gint64 deadline = g_get_monotonic_time() + PATIENCE; g_get_monotonic_time() < deadline;
         g_usleep(RETRY_TIME))
        if (journal_claim(journal))
            return true;
    return fail(error, "the journal %s is in use by a diff, an undo, a prompt or a notification",
                journal->id);
}

static void print_copies(const Journal *journal, const GPtrArray *copies)
{
    for (guint i = 0; i < copies->len; i++) {
        const Record *before = &((OnlyCopy *)copies->pdata[i])->before;
        g_autofree char *place = before->content ? kept_path(journal, before->content) : NULL;
        g_autofree char *size = units_format_size(before->state.size);
        g_autofree char *line = place ? g_strdup_printf("%s (%s, kept as %s)", before->path, size, place)
                                      : g_strdup_printf("%s (a link to %s)", before->path, before->target);
        g_autofree char *visible = text_visible(line);
        printf("only copy: %s\n", visible);
    }
    fflush(stdout);
}

static bool forget(const char *name, bool is_confirmed, GError **error)
{
    g_autoptr(Journal) journal = find_ended(name, error);
    g_autoptr(GPtrArray) copies = journal && claim(journal, error) ? only_copies_find(journal, error) : NULL;
    if (!copies)
        return false;
    print_copies(journal, copies);
    if (copies->len > 0 && !is_confirmed)
        return fail(
            error,
            "nothing was deleted, as the journal holds work of yours that exists nowhere else; restore it "
            "with `jailctl undo %s [PATH]`, or give it up with `jailctl forget --yes %s`",
            journal->id, journal->id);
    g_autofree char *size = units_format_size(limits_size_of(journal));
    if (!journal_remove(journal, error))
        return false;
    printf("Deleted the journal %s (%s).\n", journal->id, size);
    return true;
}

int command_forget(int argc, char **argv)
{
    gboolean yes = FALSE;
    const GOptionEntry options[] = {
        {"yes", 'y', 0, G_OPTION_ARG_NONE, &yes, "Even if it holds the only copy of a file", NULL},
        G_OPTION_ENTRY_NULL,
    };
    const CliSyntax syntax = {"forget",
                              "NAME",
                              "Deletes an ended jail's journal, after which it cannot be undone.",
                              options,
                              .min_arguments = 1,
                              .max_arguments = 1};
    if (!cli_parse(&syntax, &argc, &argv))
        return EXIT_USAGE;
    g_autoptr(GError) error = NULL;
    return forget(argv[1], yes, &error) ? EXIT_SUCCESS : cli_fail(error);
}
