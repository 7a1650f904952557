#include "jaild/guard/ledger.h"

#include "jaild/journal/by-host.h"

typedef struct {
    FileId id;
    FileState left;
    bool is_users, was_kept, is_ignored;
    bool is_writing, owes_after;
    RecordFlags worth;
    gint64 written, recorded; /* by the monotonic clock; `recorded` is 0 once there is an AFTER */
    char *previous_path;
} Entry;

struct Ledger {
    GMutex lock; /* also held for each stat, so that none is older than what it is compared with */
    const Store *worktree;
    const IgnoreHistory *ignores;
    InGit *git;
    GHashTable *entries;
};

static void entry_free(gpointer entry)
{
    g_free(((Entry *)entry)->previous_path);
    g_free(entry);
}

Ledger *ledger_new(const Store *worktree, const IgnoreHistory *ignores, InGit *git)
{
    Ledger *ledger = g_new(Ledger, 1);
    *ledger = (Ledger){.worktree = worktree,
                       ignores,
                       git,
                       g_hash_table_new_full(file_id_hash, file_id_equal, NULL, entry_free)};
    g_mutex_init(&ledger->lock);
    return ledger;
}

void ledger_free(Ledger *ledger)
{
    g_hash_table_unref(ledger->entries);
    g_mutex_clear(&ledger->lock);
    g_free(ledger);
}

static Entry *add(Ledger *ledger, const FileStatus *status)
{
    Entry *entry = g_new(Entry, 1);
    *entry = (Entry){status->id, .left = file_state_of(status)};
    g_hash_table_replace(ledger->entries, &entry->id, entry);
    return entry;
}

static int find(Ledger *ledger, int fd, Standing *standing, Entry **entry)
{
    *standing = (Standing){0};
    int result = store_status(ledger->worktree, fd, "", &standing->status);
    standing->state = file_state_of(&standing->status);
    *entry = result < 0 ? NULL : g_hash_table_lookup(ledger->entries, &standing->status.id);
    return result;
}

static bool has_other_bytes(const Entry *entry, const FileState *now)
{
    return !entry ||
           (!entry->is_writing && (entry->left.size != now->size || entry->left.modified != now->modified));
}

int ledger_look(Ledger *ledger, int fd, const char *path, Standing *standing)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ledger->lock);
    Entry *entry;
    int result = find(ledger, fd, standing, &entry);
    const FileState *now = &standing->state;
    bool is_folder = S_ISDIR(now->mode), is_changed = has_other_bytes(entry, now);
    standing->is_foreign = !is_folder && (is_changed || entry->left.mode != now->mode);
    standing->is_users = S_ISREG(now->mode) && (is_changed || entry->is_users);
    standing->was_kept = entry && entry->was_kept;
    standing->rested = is_changed ? G_MAXINT64 : g_get_monotonic_time() - entry->written;
    standing->worth = standing->is_users || !entry ? 0 : entry->worth;
    bool had_plain_name = entry && entry->is_users && !entry->is_ignored;
    standing->is_ignored = !had_plain_name &&
                           ignore_history_match(ledger->ignores, path, is_folder,
                                                now->birth ? now->birth : now->modified / 1000) &&
                           !(standing->is_users && in_git_tracks(ledger->git, path));
    return result;
}

void ledger_judge(Ledger *ledger, int fd, Standing *standing)
{
    if (!standing->is_users)
        return;
    if (standing->is_ignored)
        standing->worth = RECORD_IGNORED;
    else
        standing->worth = in_git_find(ledger->git, fd, &standing->state) == IN_GIT_COMMITTED
                              ? RECORD_IN_GIT
                              : RECORD_ONLY_COPY;
}

void ledger_enter(Ledger *ledger, const Standing *standing, bool is_kept)
{
    if (S_ISDIR(standing->state.mode))
        return;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ledger->lock);
    Entry *entry = g_hash_table_lookup(ledger->entries, &standing->status.id);
    if (!entry)
        entry = add(ledger, &standing->status);
    if (standing->is_foreign)
        entry->left = standing->state;
    entry->is_users = standing->is_users && !is_kept;
    entry->was_kept |= is_kept;
    entry->is_ignored = standing->is_ignored;
    entry->worth = standing->worth;
}

void ledger_adopt(Ledger *ledger, const FileStatus *status)
{
    if (S_ISDIR(status->id.type))
        return;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ledger->lock);
    Entry *entry = add(ledger, status);
    entry->was_kept = true;
    entry->written = g_get_monotonic_time();
}

int ledger_leave(Ledger *ledger, int fd, bool altered, Standing *standing)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ledger->lock);
    Entry *entry;
    int result = find(ledger, fd, standing, &entry);
    if (!entry)
        return result;
    if (altered)
        entry->left = standing->state;
    standing->state = entry->left;
    entry->owes_after = false;
    entry->recorded = 0;
    return 0;
}

bool ledger_begin_write(Ledger *ledger, int fd, bool is_entered)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ledger->lock);
    Standing standing;
    Entry *entry;
    if (find(ledger, fd, &standing, &entry) == 0 && standing.status.stat.st_nlink == 0)
        return true;
    gint64 now = g_get_monotonic_time();
    if (entry && is_entered)
        entry->recorded = now;
    else if (has_other_bytes(entry, &standing.state) || entry->is_users ||
             now - entry->recorded >= LEDGER_MOMENT)
        return false;
    return entry->is_writing = true;
}

void ledger_end_write(Ledger *ledger, int fd)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ledger->lock);
    Standing standing;
    Entry *entry;
    if (find(ledger, fd, &standing, &entry) < 0 || !entry)
        return;
    entry->left = standing.state;
    entry->is_writing = false;
    entry->owes_after = true;
    entry->written = g_get_monotonic_time();
}

bool ledger_owes_after(Ledger *ledger, const FileId *id)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ledger->lock);
    const Entry *entry = g_hash_table_lookup(ledger->entries, id);
    return entry && entry->owes_after;
}

void ledger_note_move(Ledger *ledger, const FileId *id, const char *from)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ledger->lock);
    Entry *entry = g_hash_table_lookup(ledger->entries, id);
    if (entry) {
        g_free(entry->previous_path);
        entry->previous_path = g_strdup(from);
    }
}

char *ledger_previous_path(Ledger *ledger, const FileId *id)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ledger->lock);
    const Entry *entry = g_hash_table_lookup(ledger->entries, id);
    return entry ? g_strdup(entry->previous_path) : NULL;
}

void ledger_bequeath(Ledger *ledger, int fd, RecordFlags worth)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ledger->lock);
    Standing standing;
    Entry *entry;
    if (find(ledger, fd, &standing, &entry) == 0 && entry && worth && entry->worth != RECORD_ONLY_COPY)
        entry->worth = worth;
}

void ledger_forget(Ledger *ledger, const FileId *id)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ledger->lock);
    g_hash_table_remove(ledger->entries, id);
}
