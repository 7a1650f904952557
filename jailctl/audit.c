/* jailctl audit: reads the log's file, so it needs no daemon. */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "audit-db/query.h"
#include "audit-db/verify.h"
#include "common/dirs.h"
#include "common/text.h"
#include "common/units.h"
#include "jailctl/cli.h"
#include "jailctl/commands.h"
#include "jailctl/table.h"

enum {
    FOLLOW_INTERVAL_MS = 200,
};

static const char *const kinds[] = {"jail",   "command", "git",     "push", "deploy",
                                    "delete", "write",   "network", NULL};
static const char *const columns[] = {"id", "time", "jail", "operation", "result", "summary", NULL};

static void set_text(JsonObject *object, const char *name, const char *untrusted_text,
                     char *(*make_visible)(const char *))
{
    g_autofree char *visible = untrusted_text ? make_visible(untrusted_text) : NULL;
    if (visible)
        json_object_set_string_member(object, name, visible);
    else
        json_object_set_null_member(object, name);
}

static JsonObject *row_to_json(const AuditRow *untrusted_row)
{
    const AuditEntry *entry = &untrusted_row->entry;
    JsonObject *object = json_object_new();
    json_object_set_int_member(object, "id", untrusted_row->id);
    set_text(object, "time", untrusted_row->time, text_visible);
    set_text(object, "jail", entry->jail, text_visible);
    set_text(object, "kind", entry->kind, text_visible);
    set_text(object, "operation", entry->operation, text_visible);
    set_text(object, "target", entry->target, text_visible);
    set_text(object, "summary", entry->summary, text_visible);
    set_text(object, "decision", entry->decision, text_visible);
    if (entry->request)
        json_object_set_int_member(object, "request", entry->request);
    else
        json_object_set_null_member(object, "request");
    set_text(object, "actor", entry->actor, text_visible);
    set_text(object, "via", entry->via, text_visible);
    set_text(object, "outcome", entry->outcome, text_visible);
    return object;
}

static void add_json_row(const AuditRow *untrusted_row, gpointer table)
{
    g_autoptr(JsonObject) object = row_to_json(untrusted_row);
    table_add(table, object);
}

static void add_json_row_with_detail(const AuditRow *untrusted_row, gpointer table)
{
    g_autoptr(JsonObject) object = row_to_json(untrusted_row);
    set_text(object, "detail", untrusted_row->entry.detail, text_visible_lines);
    table_add(table, object);
}

static const char *result_of(const AuditEntry *entry)
{
    if (entry->decision)
        return entry->decision;
    return entry->is_request ? "asked" : entry->outcome;
}

static void add_column_row(const AuditRow *untrusted_row, gpointer table)
{
    const AuditEntry *entry = &untrusted_row->entry;
    g_autoptr(GString) summary = g_string_new(NULL);
    if (entry->request && !entry->is_request)
        g_string_printf(summary, "#%" G_GINT64_FORMAT " ", entry->request);
    const char *words = entry->summary ? entry->summary : entry->target;
    g_string_append(summary, words ? words : "");

    g_autoptr(JsonObject) object = json_object_new();
    json_object_set_int_member(object, "id", untrusted_row->id);
    json_object_set_string_member(object, "time", untrusted_row->time);
    json_object_set_string_member(object, "jail", entry->jail);
    json_object_set_string_member(object, "operation", entry->operation);
    json_object_set_string_member(object, "result", result_of(entry));
    json_object_set_string_member(object, "summary", g_strchomp(summary->str));
    table_add(table, object);
}

/* False once nothing reads our output, as after `| head`. */
static bool wait_for_more(void)
{
    struct pollfd output = {.fd = STDOUT_FILENO};
    return poll(&output, 1, FOLLOW_INTERVAL_MS) <= 0;
}

static int list(const char *path, const AuditFilter *filter, bool follow, bool as_json)
{
    TableFormat json_format = follow ? TABLE_JSON_LINES : TABLE_JSON;
    g_autoptr(Table) table = table_new(columns, as_json ? json_format : TABLE_COLUMNS_CUT);
    g_autoptr(GError) error = NULL;
    gint64 position = 0;
    do {
        if (!audit_query(path, filter, &position, as_json ? add_json_row : add_column_row, table, &error) ||
            !table_flush(table, &error))
            return cli_fail(error);
    } while (follow && wait_for_more());
    return table_finish(table);
}

static void print_field(const char *name, const char *untrusted_text)
{
    if (!untrusted_text)
        return;
    g_autofree char *cell = table_cell(untrusted_text);
    printf("  %-10s %s\n", name, cell);
}

static void print_row(const AuditRow *untrusted_row, gpointer is_first)
{
    const AuditEntry *entry = &untrusted_row->entry;
    printf("%sRow %" G_GINT64_FORMAT, *(bool *)is_first ? "" : "\n", untrusted_row->id);
    *(bool *)is_first = false;
    if (entry->request)
        printf(", request %" G_GINT64_FORMAT, entry->request);
    putchar('\n');
    print_field("Time", untrusted_row->time);
    print_field("Jail", entry->jail);
    print_field("Kind", entry->kind);
    print_field("Operation", entry->operation);
    print_field("Target", entry->target);
    print_field("Summary", entry->summary);
    print_field("Decision", entry->decision);
    print_field("By", entry->actor);
    print_field("Through", entry->via);
    print_field("Outcome", entry->outcome);

    /* The bar keeps a line of the detail from passing for a field. */
    g_autofree char *detail = g_strchomp(text_visible_lines(entry->detail ? entry->detail : ""));
    g_auto(GStrv) lines = g_strsplit(detail, "\n", -1);
    for (size_t i = 0; lines[i]; i++)
        printf("  |%s%s\n", *lines[i] ? " " : "", lines[i]);
}

static int show(const char *path, const char *id_text, bool as_json)
{
    gint64 id = 0;
    if (!g_ascii_string_to_signed(id_text + (*id_text == '#'), 10, 1, G_MAXINT64, &id, NULL)) {
        cli_say("\"%s\" is not the ID of a row; `jailctl audit` lists them", id_text);
        return EXIT_USAGE;
    }
    g_autoptr(GError) error = NULL;
    if (as_json) {
        g_autoptr(Table) table = table_new(columns, TABLE_JSON);
        bool found = audit_query_request(path, id, add_json_row_with_detail, table, &error);
        return found ? table_finish(table) : cli_fail(error);
    }
    bool is_first = true;
    return audit_query_request(path, id, print_row, &is_first, &error) ? EXIT_SUCCESS : cli_fail(error);
}

static int verify(const char *path)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(AuditVerdict) verdict = audit_verify(path, &error);
    if (!verdict)
        return cli_fail(error);
    for (guint i = 0; i < verdict->findings->len; i++)
        cli_say("the audit log is damaged: %s", (char *)verdict->findings->pdata[i]);
    if (verdict->more_findings > 0)
        cli_say("and in %" G_GINT64_FORMAT " more places", verdict->more_findings);
    if (verdict->findings->len > 0)
        return EXIT_FAILURE;

    if (verdict->rows == 0)
        puts("The audit log is empty.");
    else
        printf("The audit log is intact up to its last row, %" G_GINT64_FORMAT ", whose hash is %s.\n",
               verdict->rows, verdict->last_hash);
    return EXIT_SUCCESS;
}

static bool check_filter(AuditFilter *filter, const char *since, GError **error)
{
    if (filter->kind && !g_strv_contains(kinds, filter->kind)) {
        g_autofree char *known = g_strjoinv(", ", (GStrv)kinds);
        return fail(error, "--kind: \"%s\" is not one of %s", filter->kind, known);
    }
    if (!since)
        return true;
    g_autoptr(GDateTime) now = g_date_time_new_now_local();
    filter->since = units_parse_moment(since, now, error);
    g_prefix_error(error, "--since: ");
    return filter->since != NULL;
}

int command_audit(int argc, char **argv)
{
    g_autofree char *jail = NULL;
    g_autofree char *kind = NULL;
    g_autofree char *since = NULL;
    gboolean follow = FALSE;
    gboolean as_json = FALSE;
    /* G_OPTION_ARG_FILENAME takes the bytes as they are, whatever the locale. */
    const GOptionEntry options[] = {
        {"jail", 0, 0, G_OPTION_ARG_FILENAME, &jail, "Only this jail", "NAME"},
        {"kind", 0, 0, G_OPTION_ARG_FILENAME, &kind,
         "Only jail, command, git, push, deploy, delete, write or network", "KIND"},
        {"since", 0, 0, G_OPTION_ARG_FILENAME, &since,
         "Only from then on: 10m, 2h, 7d, today, yesterday, a date or an RFC 3339 time", "WHEN"},
        {"follow", 'f', 0, G_OPTION_ARG_NONE, &follow, "Keep printing new rows", NULL},
        {"json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print a JSON array, or JSON Lines with --follow", NULL},
        G_OPTION_ENTRY_NULL,
    };
    const CliSyntax syntax = {
        .name = "audit",
        .arguments = "[show ID | verify]",
        .summary = "List the audit log, show one row with the rest of its request, or check for damage.",
        .options = options,
        .max_arguments = 2,
    };
    if (!cli_parse(&syntax, &argc, &argv))
        return EXIT_USAGE;

    g_autofree char *path = dirs_state("audit.db", NULL);
    if (argc == 1) {
        g_autoptr(GError) error = NULL;
        AuditFilter filter = {.jail = jail, .kind = kind};
        if (!check_filter(&filter, since, &error)) {
            cli_say("%s", error->message);
            return EXIT_USAGE;
        }
        int status = list(path, &filter, follow, as_json);
        g_clear_pointer(&filter.since, g_date_time_unref);
        return status;
    }

    bool has_list_options = jail || kind || since || follow;
    if (!has_list_options && argc == 3 && strcmp(argv[1], "show") == 0)
        return show(path, argv[2], as_json);
    if (!has_list_options && !as_json && argc == 2 && strcmp(argv[1], "verify") == 0)
        return verify(path);
    cli_say("usage: jailctl audit [--jail NAME] [--kind KIND] [--since WHEN] [--follow] [--json]\n"
            "or: jailctl audit show ID [--json]\n"
            "or: jailctl audit verify");
    return EXIT_USAGE;
}
