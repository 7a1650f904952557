#include "common/text.h"
#include "common/units.h"
#include "jailctl/cli.h"
#include "jailctl/client.h"
#include "jailctl/commands.h"
#include "jailctl/table.h"
#include "jaild/journal/limits.h"

/* `journal` may be NULL, as for an action's jail. */
static void add_journal_fields(JsonObject *row, const Journal *journal, bool as_json)
{
    gint64 ended = journal ? journal_ended(journal) : 0;
    guint64 bytes = journal ? limits_size_of(journal) : 0;
    bool is_trimmed = journal && limits_have_trimmed(journal);
    g_autofree char *time = ended ? text_time(ended) : NULL;
    g_autofree char *size = units_format_size(bytes);
    g_autofree char *cell = g_strconcat(size, is_trimmed ? " (only copies)" : "", NULL);
    json_object_set_string_member(row, "journal", journal ? journal->id : NULL);
    json_object_set_string_member(row, "ended", time);
    json_object_set_boolean_member(row, "trimmed", is_trimmed);
    if (as_json)
        json_object_set_int_member(row, "size", (gint64)bytes);
    else
        json_object_set_string_member(row, "size", cell);
}

static JsonObject *describe_ended(const Journal *journal, bool as_json)
{
    JsonObject *row = json_object_new();
    g_autofree char *worktree = g_utf8_make_valid(journal->project.worktree, -1);
    g_autofree char *started = text_time(journal->started);
    json_object_set_string_member(row, "name", journal->name);
    json_object_set_string_member(row, "state", "ended");
    json_object_set_string_member(row, "worktree", worktree);
    json_object_set_string_member(row, "started", started);
    add_journal_fields(row, journal, as_json);
    return row;
}

static Journal *take_journal_of(JsonObject *jail, GPtrArray *journals)
{
    for (guint i = journals->len; i-- > 0;) {
        const Journal *journal = journals->pdata[i];
        if (g_str_equal(journal->name, json_object_get_string_member(jail, "name")) &&
            journal_is_in_use(journal))
            return g_ptr_array_steal_index(journals, i);
    }
    return NULL;
}

/* The running jails come last, next to the prompt. */
static JsonArray *with_ended(JsonArray *running, bool as_json)
{
    g_autoptr(GPtrArray) journals = journal_list();
    for (guint i = 0; i < json_array_get_length(running); i++) {
        JsonObject *row = json_array_get_object_element(running, i);
        g_autoptr(Journal) journal = take_journal_of(row, journals);
        add_journal_fields(row, journal, as_json);
    }
    JsonArray *rows = json_array_new();
    for (guint i = 0; i < journals->len; i++)
        json_array_add_object_element(rows, describe_ended(journals->pdata[i], as_json));
    for (guint i = 0; i < json_array_get_length(running); i++)
        json_array_add_element(rows, json_array_dup_element(running, i));
    return rows;
}

int command_ls(int argc, char **argv)
{
    gboolean as_json = FALSE;
    gboolean all = FALSE;
    const GOptionEntry options[] = {
        {"all", 'a', 0, G_OPTION_ARG_NONE, &all, "Also the ended jails whose journals are kept", NULL},
        CLI_JSON_OPTION(as_json),
        G_OPTION_ENTRY_NULL,
    };
    if (!cli_parse(&(CliSyntax){"ls", NULL, "Lists the running jails.", .options = options}, &argc, &argv))
        return EXIT_USAGE;
    g_autoptr(GError) error = NULL;
    g_autoptr(JsonArray) running = client_list("List", &error);
    if (!running)
        return cli_fail(error);
    if (!all)
        return table_print(running, (const char *[]){"name", "state", "started", "worktree", NULL}, as_json);
    g_autoptr(JsonArray) rows = with_ended(running, as_json);
    return table_print(
        rows, (const char *[]){"name", "state", "started", "journal", "size", "worktree", NULL}, as_json);
}
