#include "jaild/journal/seal.h"

#include <string.h>

#include "jaild/journal/by-host.h"
#include "jaild/journal/kept.h"

/* The guard writes a new BEFORE for any write that comes more than a second after the last. */
#define GUEST_WRITE_SPAN (2 * G_TIME_SPAN_SECOND)

struct OpenChanges {
    GHashTable *by_path; /* of Record, with the time and content of the latest BEFORE */
};

static void free_record(gpointer record)
{
    record_clear(record);
    g_free(record);
}

OpenChanges *open_changes_new(void)
{
    OpenChanges *changes = g_new(OpenChanges, 1);
    changes->by_path = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_record);
    return changes;
}

void open_changes_free(OpenChanges *changes)
{
    g_hash_table_unref(changes->by_path);
    g_free(changes);
}

bool open_changes_note(OpenChanges *changes, const Record *record, Record *before)
{
    if (record->kind == RECORD_REF)
        return false;
    Record *open = g_hash_table_lookup(changes->by_path, record->path);
    if (record->kind == RECORD_AFTER) {
        g_hash_table_steal(changes->by_path, record->path);
        *before = open ? *open : (Record){RECORD_BEFORE, record->time, .path = g_strdup(record->path)};
        g_free(open);
        return true;
    }
    if (!open) {
        open = g_new(Record, 1);
        *open = (Record){RECORD_BEFORE, .path = g_strdup(record->path), .state = record->state};
        g_hash_table_insert(changes->by_path, open->path, open);
    }
    open->time = record->time;
    open->flags |= record->flags;
    if (record->content) {
        g_free(open->content);
        open->content = g_strdup(record->content);
    }
    return false;
}

/* When the file at `path` last changed or, if there is none, the nearest folder above it. */
static gint64 last_change(const Store *worktree, const char *path)
{
    g_autofree char *place = g_strdup(path);
    for (;;) {
        autofd int fd = store_open_beneath(worktree->fd, place, O_PATH);
        struct stat status;
        if (fd >= 0 && fstat(fd, &status) == 0)
            return status.st_ctim.tv_sec * G_USEC_PER_SEC + status.st_ctim.tv_nsec / 1000;
        if (!*place)
            return G_MAXINT64;
        char *slash = strrchr(place, '/');
        *(slash ? slash : place) = '\0';
    }
}

static bool is_still_linked(const Journal *journal, const Store *worktree, const Record *before)
{
    g_autofree char *link = kept_path(journal, before->content);
    autofd int file = store_open_beneath(worktree->fd, before->path, O_PATH);
    struct stat kept, live;
    return before->content && file >= 0 && lstat(link, &kept) == 0 && fstat(file, &live) == 0 &&
           kept.st_dev == live.st_dev && kept.st_ino == live.st_ino;
}

static int seal(JournalWriter *writer, const Journal *journal, const Store *worktree, const Record *before)
{
    g_auto(Record) after = {RECORD_AFTER, .flags = before->flags & (RECORD_IGNORED | RECORD_IN_GIT)};
    int result = by_host_describe(worktree, before->path, &after);
    bool was_deleted = before->flags & RECORD_DELETED && !after.state.mode;
    /* Before the link goes, which changes the file's ctime. */
    bool is_guests = was_deleted || last_change(worktree, before->path) <= before->time + GUEST_WRITE_SPAN;
    if (is_still_linked(journal, worktree, before))
        writer_detach(writer, before->content);
    after.flags |= was_deleted ? RECORD_DELETED : 0;
    return result == 0 && is_guests ? writer_append(writer, &after) : 0;
}

bool open_changes_seal(OpenChanges *changes, const Journal *journal, GError **error)
{
    if (g_hash_table_size(changes->by_path) == 0)
        return true;
    g_autoptr(Store) worktree = store_new(journal->project.worktree, NULL, 0, error);
    g_autoptr(JournalWriter) writer = worktree ? writer_open(journal->path, JOURNAL_NO_LIMIT, error) : NULL;
    if (!writer)
        return false;
    GHashTableIter each;
    g_hash_table_iter_init(&each, changes->by_path);
    for (gpointer value; g_hash_table_iter_next(&each, NULL, &value);) {
        const Record *before = value;
        int result = before->flags & RECORD_BY_UNDO ? 0 : seal(writer, journal, worktree, before);
        if (result < 0)
            return fail(error, "cannot write the journal %s: %s", journal->path, g_strerror(-result));
    }
    return true;
}
