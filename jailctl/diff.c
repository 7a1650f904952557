#include <stdio.h>

#include "jailctl/commands.h"
#include "jailctl/diff-output.h"
#include "jailctl/pager.h"
#include "jailctl/table.h"
#include "jailctl/undo-scope.h"

typedef enum {
    FORM_PATCH,
    FORM_STAT,
    FORM_STATUS,
    FORM_JSON,
} Form;

static int print_json(const GArray *changes, const GPtrArray *refs)
{
    g_autoptr(JsonArray) rows = json_array_new();
    for (guint i = 0; i < changes->len; i++)
        json_array_add_object_element(rows, diff_change_to_json(&g_array_index(changes, FileChange, i)));
    for (guint i = 0; refs && i < refs->len; i++)
        json_array_add_object_element(rows, diff_ref_to_json(refs->pdata[i]));
    return table_print(rows, (const char *const[]){NULL}, true);
}

/* A batch at a time, so that the first page comes at once and memory stays small. */
static bool print_changes(Present *present, GArray *changes, Form form, const DiffStyle *style,
                          GError **error)
{
    for (guint done = 0, count; done < changes->len && fflush(stdout) == 0 && !ferror(stdout);
         done += count) {
        FileChange *batch = &g_array_index(changes, FileChange, done);
        count = changes->len - done;
        if (form != FORM_STATUS &&
            !(count = diff_changes_compare(present, batch, count, form == FORM_PATCH && !style->is_for_eyes,
                                           error)))
            return false;
        for (guint i = 0; i < count; i++) {
            if (form == FORM_PATCH)
                diff_print_patch(&batch[i], style);
            else if (form == FORM_STATUS)
                diff_print_status(&batch[i]);
            file_change_clear(&batch[i]);
        }
    }
    if (form == FORM_STAT)
        diff_print_stat(changes, style);
    return true;
}

static int show(Present *present, GArray *changes, const GPtrArray *refs, Form form, const DiffStyle *style,
                bool pages)
{
    g_autoptr(GError) error = NULL;
    GPid pager =
        pages && form != FORM_JSON && changes->len > 0 ? pager_start(present->journal->project.worktree) : 0;
    for (guint i = 0; refs && i < refs->len && (form == FORM_PATCH || form == FORM_STAT); i++)
        diff_print_ref(refs->pdata[i], style);
    if (print_changes(present, changes, form, style, &error) && !pager &&
        (fflush(stdout) != 0 || ferror(stdout)))
        fail_errno(&error, "cannot write the output");
    pager_finish(pager);
    return error ? cli_fail(error) : form == FORM_JSON ? print_json(changes, refs) : EXIT_SUCCESS;
}

static bool choose_style(const char *colour, DiffStyle *style)
{
    const char *no_colour = g_getenv("NO_COLOR");
    bool is_terminal = isatty(STDOUT_FILENO);
    if (!g_strv_contains((const char *const[]){"auto", "always", "never", NULL}, colour)) {
        cli_say("--color: \"%s\" is not auto, always or never", colour);
        return false;
    }
    style->has_colour = g_str_equal(colour, "auto") ? is_terminal && !(no_colour && *no_colour) &&
                                                          g_strcmp0(g_getenv("TERM"), "dumb") != 0
                                                    : g_str_equal(colour, "always");
    style->is_for_eyes = is_terminal || style->has_colour;
    return true;
}

int command_diff(int argc, char **argv)
{
    gboolean as_stat = FALSE, as_status = FALSE, as_json = FALSE, shows_mixed = FALSE, pages = TRUE;
    g_autofree char *when = NULL, *colour = NULL;
    const GOptionEntry options[] = {
        {"stat", 0, 0, G_OPTION_ARG_NONE, &as_stat, "Count the changed lines of each file", NULL},
        {"name-status", 0, 0, G_OPTION_ARG_NONE, &as_status, "List the paths, each with A, D, M, R or T",
         NULL},
        CLI_JSON_OPTION(as_json),
        {"since", 0, 0, G_OPTION_ARG_STRING, &when, "Only from this time on: 10m, or 2025-03-01T14:30",
         "WHEN"},
        {"mixed", 0, 0, G_OPTION_ARG_NONE, &shows_mixed, "Also show files that you have changed since", NULL},
        {"color", 0, 0, G_OPTION_ARG_STRING, &colour, "auto, always or never", "WHEN"},
        {"no-pager", 0, G_OPTION_FLAG_REVERSE, G_OPTION_ARG_NONE, &pages, "Do not start $PAGER", NULL},
        G_OPTION_ENTRY_NULL,
    };
    const CliSyntax syntax = {"diff", "[NAME] [PATH]...",
                              "Shows what a jail changed, in untracked and ignored files too.", options,
                              .max_arguments = -1};
    g_auto(Scope) scope = {NULL};
    int status = scope_parse(&syntax, argc, argv, &scope);
    if (status != 0)
        return status;
    gint64 since = 0;
    DiffStyle style;
    if (as_stat + as_status + as_json > 1) {
        cli_say("choose one of --stat, --name-status and --json");
        return EXIT_USAGE;
    }
    if (!scope_parse_time("--since", when, &since) || !choose_style(colour ? colour : "auto", &style))
        return EXIT_USAGE;

    g_autoptr(GError) error = NULL;
    g_autoptr(Present) present = present_read(scope.journal, since, false, &error);
    if (!present)
        return cli_fail(error);

    Form form = as_stat ? FORM_STAT : as_status ? FORM_STATUS : as_json ? FORM_JSON : FORM_PATCH;
    g_autoptr(GArray) changes =
        diff_changes_list(present, (const char *const *)scope.paths, shows_mixed, form == FORM_PATCH);
    return show(present, changes, scope.paths ? NULL : present->history->refs, form, &style, pages);
}
