#include "jaild/journal/delete-log.h"

#include <string.h>

#include "common/text.h"

/* Longer for a burst with nothing of the user's in it, as a build deletes for as long as it runs. */
#define QUIET_SECONDS 1
#define HOLD_SECONDS 5
#define BUILD_QUIET_SECONDS 5
#define BUILD_HOLD_SECONDS 60
#define NAME_CHARACTERS 80

/* What matters most comes first. */
typedef enum {
    ONLY_COPY,
    IN_GIT,
    OTHER,
    IGNORED,
    OWN,
    FOLDER,
    SORTS,
} Sort;

static const struct {
    const char *heading, *one, *many;
} words[SORTS] = {
    {"Only copies", "only copy", "only copies"},
    {"In git", "in git", "in git"},
    {"Other files that were there before", "other", "others"},
    {"Ignored", "ignored", "ignored"},
    {"The jail's own", "of the jail's own", "of the jail's own"},
    {"Folders", "folder", "folders"},
};

struct DeleteLog {
    const Journal *journal;
    Audit *audit;
    GPtrArray *paths[SORTS];
    guint count;
    gint64 first, last; /* on the monotonic clock */
};

DeleteLog *delete_log_new(const Journal *journal, Audit *audit)
{
    DeleteLog *log = g_new(DeleteLog, 1);
    *log = (DeleteLog){journal, .audit = audit};
    for (Sort sort = 0; sort < SORTS; sort++)
        log->paths[sort] = g_ptr_array_new_with_free_func(g_free);
    return log;
}

void delete_log_free(DeleteLog *log)
{
    for (Sort sort = 0; sort < SORTS; sort++)
        g_ptr_array_unref(log->paths[sort]);
    g_free(log);
}

static Sort sort_of(const Record *before)
{
    return S_ISDIR(before->state.mode)        ? FOLDER
           : before->flags & RECORD_ONLY_COPY ? ONLY_COPY
           : before->flags & RECORD_IN_GIT    ? IN_GIT
           : before->flags & RECORD_IGNORED   ? IGNORED
           : before->flags & RECORD_FOREIGN   ? OTHER
                                              : OWN;
}

void delete_log_add(DeleteLog *log, const Record *before)
{
    Sort sort = sort_of(before);
    g_autofree char *path = g_strconcat(before->path, sort == FOLDER ? "/" : "", NULL);
    /* Here, as the log would keep a line feed in a name as the start of another line. */
    g_ptr_array_add(log->paths[sort], text_visible(path));
    log->last = g_get_monotonic_time();
    if (log->count++ == 0)
        log->first = log->last;
}

guint delete_log_count(const DeleteLog *log)
{
    return log->count;
}

bool delete_log_is_due(const DeleteLog *log)
{
    bool is_users = log->paths[ONLY_COPY]->len || log->paths[IN_GIT]->len || log->paths[OTHER]->len;
    gint64 now = g_get_monotonic_time();
    return log->count > 0 &&
           (now - log->last >= (is_users ? QUIET_SECONDS : BUILD_QUIET_SECONDS) * G_TIME_SPAN_SECOND ||
            now - log->first >= (is_users ? HOLD_SECONDS : BUILD_HOLD_SECONDS) * G_TIME_SPAN_SECOND);
}

/* Cuts `shared` to the folder that also holds `path`, unless they are the same. */
static void narrow(char *shared, const char *path)
{
    size_t length = 0;
    while (shared[length] && shared[length] == path[length])
        length++;
    if (shared[length] == path[length])
        return;
    while (length > 0 && shared[length - 1] != '/')
        length--;
    shared[length] = '\0';
}

bool delete_log_write(DeleteLog *log, GError **error)
{
    g_autoptr(GString) counts = g_string_new(NULL);
    g_autoptr(GString) detail = g_string_new(NULL);
    g_autofree char *shared = NULL;
    g_autofree char *name = NULL;
    for (Sort sort = 0; sort < SORTS; sort++) {
        const GPtrArray *paths = log->paths[sort];
        if (paths->len == 0)
            continue;
        if (!shared) {
            shared = g_strdup(paths->pdata[0]);
            name = text_visible_short(shared, NAME_CHARACTERS);
        }
        g_string_append_printf(counts, "%s%u %s", counts->len ? ", " : "", paths->len,
                               paths->len == 1 ? words[sort].one : words[sort].many);
        g_string_append_printf(detail, "%s%s:", detail->len ? "\n" : "", words[sort].heading);
        for (guint i = 0; i < paths->len; i++) {
            narrow(shared, paths->pdata[i]);
            g_string_append_printf(detail, "\n  %s", (char *)paths->pdata[i]);
        }
    }
    if (!shared)
        return true;
    g_autofree char *summary =
        log->count == 1 ? g_strdup_printf("Deleted %s (%s)", name, counts->str)
                        : g_strdup_printf("Deleted %s and %u more (%s)", name, log->count - 1, counts->str);
    if (!audit_append(log->audit,
                      &(AuditEntry){log->journal->name, "delete", "file.deleted", *shared ? shared : ".",
                                    summary, detail->str, .decision = "allowed", "jaild", "guard"},
                      error))
        return false;
    for (Sort sort = 0; sort < SORTS; sort++)
        g_ptr_array_set_size(log->paths[sort], 0);
    log->count = 0;
    return true;
}
