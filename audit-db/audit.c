/* The writer. Every change to the log is made with the head file locked. */
#include "audit-db/audit.h"

#include <sys/stat.h>

#include "audit-db/chain.h"
#include "common/dirs.h"
#include "common/text.h"

struct Audit {
    GMutex mutex;
    char *path;
    sqlite3 *db; /* NULL after a failure to open it again */
    struct stat database_file;
    struct stat write_ahead_file;
};

static gint64 new_deadline(void)
{
    return g_get_monotonic_time() + DATABASE_PATIENCE_MS * G_TIME_SPAN_MILLISECOND;
}

static void wait_until(sqlite3 *db, gint64 deadline)
{
    sqlite3_busy_timeout(db, (int)((deadline - g_get_monotonic_time()) / G_TIME_SPAN_MILLISECOND));
}

static bool is_same_file(const char *path, const struct stat *known)
{
    struct stat now;
    return stat(path, &now) == 0 && now.st_dev == known->st_dev && now.st_ino == known->st_ino;
}

static const char *write_ahead_path(sqlite3 *db)
{
    return sqlite3_filename_wal(sqlite3_db_filename(db, "main"));
}

/* They belong to a log that is gone. Shared with its successor, they would corrupt it. */
static void remove_write_ahead_files(const char *path)
{
    g_autofree char *write_ahead = g_strconcat(path, "-wal", NULL);
    g_autofree char *index = g_strconcat(path, "-shm", NULL);
    unlink(write_ahead);
    unlink(index);
}

/* SQLite would go on writing to a file that no longer has a name. */
static void close_if_displaced(Audit *audit)
{
    bool has_database = is_same_file(audit->path, &audit->database_file);
    bool has_write_ahead = is_same_file(write_ahead_path(audit->db), &audit->write_ahead_file);
    if (has_database && has_write_ahead)
        return;
    /* So that a log that was moved keeps its last rows. */
    sqlite3_wal_checkpoint_v2(audit->db, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
    g_clear_pointer(&audit->db, sqlite3_close_v2);
    if (has_write_ahead)
        remove_write_ahead_files(audit->path);
}

/* SQLite would create it readable by all. It is not opened here, as closing it would drop the locks of this
 * process's other connections. */
static bool create_if_absent(const char *path, GError **error)
{
    if (mknod(path, S_IFREG | 0600, 0) != 0)
        return errno == EEXIST || fail_errno(error, "cannot create the audit log %s", path);
    remove_write_ahead_files(path);
    return true;
}

static bool open_database(Audit *audit, int head_fd, gint64 deadline, GError **error)
{
    if (!create_if_absent(audit->path, error))
        return false;
    int version = 0;
    g_autoptr(sqlite3) db = database_open(audit->path, SQLITE_OPEN_READWRITE, &version, error);
    if (!db)
        return false;
    wait_until(db, deadline);

    /* The head comes first, so that a log without one has always lost it. */
    ChainLink head;
    if (version == 0 && !chain_head_read(head_fd, &head) &&
        (!chain_head_write(head_fd, &(ChainLink){0, CHAIN_START}) || fsync(head_fd) != 0))
        return fail_errno(error, "cannot write the head file of the audit log %s", audit->path);

    if (!database_prepare_to_write(db, version, error))
        return false;
    if (stat(audit->path, &audit->database_file) != 0 ||
        stat(write_ahead_path(db), &audit->write_ahead_file) != 0)
        return fail_errno(error, "cannot keep a write-ahead file beside the audit log %s", audit->path);
    audit->db = g_steal_pointer(&db);
    return true;
}

/* Takes the writers' lock, which lasts until `*head_fd` is closed, and makes `audit->db` usable. */
static bool begin_writing(Audit *audit, gint64 deadline, int *head_fd, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(audit->path);
    if (!dirs_make(folder, error) || !chain_head_lock(audit->path, true, deadline, head_fd, error))
        return false;
    if (audit->db) {
        wait_until(audit->db, deadline);
        close_if_displaced(audit);
    }
    return audit->db || open_database(audit, *head_fd, deadline, error);
}

/* The link that the next row follows. Where the table and the head disagree it is the head's, so the new
 * row preserves the break for audit_verify() to find. */
static bool find_end_of_chain(sqlite3 *db, int head_fd, ChainLink *end, GError **error)
{
    ChainLink head;
    if (!chain_head_read(head_fd, &head))
        head = (ChainLink){-1, CHAIN_HEAD_LOST};
    g_autoptr(sqlite3_stmt) last =
        database_prepare(db,
                         "SELECT max(id), (SELECT hash FROM events ORDER BY id DESC LIMIT 1), "
                         "?1 = 0 OR ?2 = (SELECT hash FROM events WHERE id = ?1) FROM events",
                         error);
    if (!last)
        return false;
    sqlite3_bind_int64(last, 1, head.id);
    sqlite3_bind_text(last, 2, head.hash, -1, SQLITE_TRANSIENT);
    if (!database_fetch(last, error))
        return false;

    gint64 last_id = sqlite3_column_int64(last, 0);
    const char *last_hash = database_text(last, 1);
    bool table_holds_head = sqlite3_column_int(last, 2);
    end->id = MAX(MAX(last_id, head.id), 0);
    g_strlcpy(end->hash, table_holds_head && last_hash ? last_hash : head.hash, sizeof end->hash);
    return end->id < G_MAXINT64 || fail(error, "the audit log is damaged: its row ids have run out");
}

static bool store_hash(sqlite3 *db, const ChainLink *link, GError **error)
{
    g_autoptr(sqlite3_stmt) update = database_prepare(db, "UPDATE events SET hash = ? WHERE id = ?", error);
    if (!update)
        return false;
    sqlite3_bind_text(update, 1, link->hash, -1, SQLITE_TRANSIENT);
    sqlite3_bind_int64(update, 2, link->id);
    return sqlite3_step(update) == SQLITE_DONE || database_fail(db, error);
}

/* Adds a row after `link`, which then stands for the new row. The hash is taken from what SQLite stored,
 * by the same code that checks it later. */
static bool insert_row(sqlite3 *db, const AuditEntry *entry, ChainLink *link, GError **error)
{
    g_autoptr(sqlite3_stmt) insert = database_prepare(
        db,
        "INSERT INTO events (id, request, time, jail, kind, operation, target, summary, decision, actor, "
        "via, outcome, detail, previous, hash) VALUES (?1, nullif(?2, 0), :time, :jail, :kind, :operation, "
        ":target, :summary, :decision, :actor, :via, :outcome, :detail, :previous, :previous)",
        error);
    g_autoptr(sqlite3_stmt) stored =
        insert ? database_prepare(db, "SELECT * FROM events WHERE id = last_insert_rowid()", error) : NULL;
    if (!stored)
        return false;

    link->id++;
    sqlite3_bind_int64(insert, 1, link->id);
    sqlite3_bind_int64(insert, 2, entry->is_request ? link->id : entry->request);
    database_bind_owned(insert, ":time", text_time(g_get_real_time()));
    database_bind_visible(insert, ":jail", entry->jail);
    database_bind_visible(insert, ":kind", entry->kind);
    database_bind_visible(insert, ":operation", entry->operation);
    database_bind_visible(insert, ":target", entry->target);
    database_bind_visible(insert, ":summary", entry->summary);
    database_bind_visible(insert, ":decision", entry->decision);
    database_bind_visible(insert, ":actor", entry->actor);
    database_bind_visible(insert, ":via", entry->via);
    database_bind_visible(insert, ":outcome", entry->outcome);
    database_bind_owned(insert, ":detail", entry->detail ? text_visible_lines(entry->detail) : NULL);
    database_bind_owned(insert, ":previous", g_strdup(link->hash));

    if (sqlite3_step(insert) != SQLITE_DONE) {
        if (sqlite3_extended_errcode(db) == SQLITE_CONSTRAINT_UNIQUE)
            return fail(error, "the audit log already has a decision on request %" G_GINT64_FORMAT,
                        entry->request);
        return database_fail(db, error);
    }
    if (sqlite3_step(stored) != SQLITE_ROW)
        return database_fail(db, error);
    g_autofree char *hash = chain_hash_row(stored);
    g_strlcpy(link->hash, hash, sizeof link->hash);
    sqlite3_reset(stored);
    return store_hash(db, link, error);
}

static gint64 append_locked(sqlite3 *db, int head_fd, const AuditEntry *entry, GError **error)
{
    int version = 0;
    ChainLink link;
    if (!database_run(db, "BEGIN IMMEDIATE", error))
        return 0;
    if (!database_version(db, &version, error) || !find_end_of_chain(db, head_fd, &link, error) ||
        !insert_row(db, entry, &link, error) || !database_run(db, "COMMIT", error)) {
        database_run(db, "ROLLBACK", NULL);
        return 0;
    }
    /* The row stands either way, and a head that lags is what a crash here would leave. */
    if (!chain_head_write(head_fd, &link))
        g_warning("cannot update the audit log's head file: %s", g_strerror(errno));
    return link.id;
}

Audit *audit_open(const char *path, GError **error)
{
    g_autoptr(Audit) audit = g_new0(Audit, 1);
    g_mutex_init(&audit->mutex);
    audit->path = g_canonicalize_filename(path, NULL);
    autofd int head_fd = -1;
    return begin_writing(audit, new_deadline(), &head_fd, error) ? g_steal_pointer(&audit) : NULL;
}

void audit_close(Audit *audit)
{
    if (!audit)
        return;
    sqlite3_close_v2(audit->db);
    g_mutex_clear(&audit->mutex);
    g_free(audit->path);
    g_free(audit);
}

gint64 audit_append(Audit *audit, const AuditEntry *entry, GError **error)
{
    /* Time spent behind other threads counts, or their waits would add up. */
    gint64 deadline = new_deadline();
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&audit->mutex);
    autofd int head_fd = -1;
    if (!begin_writing(audit, deadline, &head_fd, error))
        return 0;
    return append_locked(audit->db, head_fd, entry, error);
}

/* Closes the first open request after `*id` and sets `*id` to it, or to 0 if there is none. */
static bool close_next_request(sqlite3 *db, int head_fd, const char *jail, gint64 *id, GError **error)
{
    g_autoptr(sqlite3_stmt) open = database_prepare(
        db,
        "SELECT id, kind, operation, target, summary, "
        "(SELECT decision FROM events WHERE request = opening.id AND decision IS NOT NULL) AS decided "
        "FROM events AS opening INDEXED BY requests_by_jail WHERE request = id AND id > ?1 AND jail IS :jail "
        "AND (decided IS NULL OR (decided = 'approved' AND NOT EXISTS "
        "(SELECT 1 FROM events WHERE request = opening.id AND outcome IS NOT NULL))) ORDER BY id LIMIT 1",
        error);
    if (!open)
        return false;
    sqlite3_bind_int64(open, 1, *id);
    database_bind_visible(open, ":jail", jail);
    int result = sqlite3_step(open);
    *id = result == SQLITE_ROW ? sqlite3_column_int64(open, 0) : 0;
    if (result != SQLITE_ROW)
        return result == SQLITE_DONE || database_fail(db, error);

    g_autofree char *kind = g_strdup(database_text(open, 1));
    g_autofree char *operation = g_strdup(database_text(open, 2));
    g_autofree char *target = g_strdup(database_text(open, 3));
    g_autofree char *summary = g_strdup(database_text(open, 4));
    bool was_approved = database_text(open, 5) != NULL;
    sqlite3_reset(open);
    AuditEntry closing = {
        .jail = jail,
        .kind = kind,
        .operation = operation,
        .target = target,
        .summary = summary,
        .detail = was_approved ? "The daemon ended before it recorded how this went."
                               : "The daemon ended before this was decided.",
        .decision = was_approved ? NULL : "withdrawn",
        .actor = "jaild",
        .via = "recovery",
        .outcome = was_approved ? "unknown" : NULL,
        .request = *id,
    };
    return append_locked(db, head_fd, &closing, error) != 0;
}

bool audit_close_open_requests(Audit *audit, const char *jail, GError **error)
{
    gint64 deadline = new_deadline();
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&audit->mutex);
    autofd int head_fd = -1;
    if (!begin_writing(audit, deadline, &head_fd, error))
        return false;
    gint64 id = 0;
    do {
        if (!close_next_request(audit->db, head_fd, jail, &id, error))
            return false;
    } while (id != 0);
    return true;
}
