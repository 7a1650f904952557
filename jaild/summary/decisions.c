#include "jaild/summary/decisions.h"

#include <string.h>

#include "audit-db/query.h"
#include "common/dirs.h"
#include "common/name-list.h"

#define HOSTS_SHOWN 4

typedef struct {
    guint unanswered, approved, denied, refused;
    GHashTable *hosts;
} Count;

static bool is(const char *untrusted_value, const char *word)
{
    return g_strcmp0(untrusted_value, word) == 0;
}

static void add_host(Count *count, const char *authority)
{
    bool is_web = g_str_has_suffix(authority, ":443") || g_str_has_suffix(authority, ":80");
    g_hash_table_add(count->hosts, is_web ? g_strndup(authority, strrchr(authority, ':') - authority)
                                          : g_strdup(authority));
}

static void count_row(const AuditRow *untrusted_row, gpointer data)
{
    Count *count = data;
    const AuditEntry *row = &untrusted_row->entry;
    bool is_approved = is(row->decision, "approved");
    bool is_denied = is(row->decision, "denied");
    bool is_refused = is(row->decision, "refused");
    bool is_moot = is(row->decision, "withdrawn") && is(row->via, "policy");
    count->approved += is_approved;
    count->denied += is_denied;
    count->unanswered += row->is_request;
    if ((is_approved || is_denied || is_moot) && count->unanswered > 0)
        count->unanswered--;
    if (!is(row->kind, "network"))
        count->refused += is_refused;
    else if (is(row->operation, "network.connect") && row->target && (is_denied || is_refused) &&
             !is(row->via, "quiet rule"))
        add_host(count, row->target);
}

Decisions decisions_read(const char *jail, gint64 first_row)
{
    g_autoptr(GHashTable) hosts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autofree char *path = dirs_state("audit.db", NULL);
    Count count = {.hosts = hosts};
    if (!audit_query_decisions(path, jail, first_row, count_row, &count, NULL))
        return (Decisions){g_strdup("unknown, as the audit log cannot be read"), NULL};

    GString *requests = g_string_new(NULL);
    name_list_add_count(requests, count.approved, "approved");
    name_list_add_count(requests, count.denied, "denied");
    name_list_add_count(requests, count.unanswered, "unanswered");
    name_list_add_count(requests, count.refused, "refused without asking");
    g_autoptr(GPtrArray) names = name_list_sorted(hosts);
    return (Decisions){g_string_free(requests, requests->len == 0),
                       names->len ? name_list_join(names, HOSTS_SHOWN, names->len) : NULL};
}

void decisions_clear(Decisions *decisions)
{
    g_free(decisions->requests);
    g_free(decisions->hosts);
}
