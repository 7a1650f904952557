#include "jaild/journal/only-copies.h"

#include <string.h>

#include "common/files.h"
#include "jaild/guard/walk.h"
#include "jaild/journal/history.h"
#include "jaild/journal/kept.h"

#define LOSES_TARGET (RECORD_DELETED | RECORD_ERASED | RECORD_BY_UNDO)

typedef struct {
    GPtrArray *copies;
    GHashTable *files; /* by FileState: whether the user's bytes in it are yet to be kept */
    GHashTable *left;  /* by path: its latest OnlyCopy */
} Search;

static void copy_free(gpointer data)
{
    OnlyCopy *copy = data;
    record_clear(&copy->before);
    record_clear(&copy->left);
    g_free(copy);
}

static Record duplicate(const Record *record)
{
    return (Record){record->kind,
                    record->time,
                    g_strdup(record->path),
                    record->state,
                    record->flags,
                    .content = g_strdup(record->content),
                    .target = g_strdup(record->target)};
}

/* The flag stays with a file and its path through all of a jail's edits, but only the first bytes that are
 * kept are the user's, and the first after each change on the host. A rename may come before either. */
static bool keeps_users_work(Search *search, const Record *before)
{
    bool is_flagged = before->flags & RECORD_ONLY_COPY;
    gpointer waits = NULL;
    bool is_known = g_hash_table_lookup_extended(search->files, &before->state, NULL, &waits);
    bool is_users = waits || before->flags & RECORD_FOREIGN ||
                    (is_flagged && !is_known && !g_hash_table_contains(search->left, before->path));
    /* A symlink's target is in its every record, also when it only moves. */
    bool is_kept = is_flagged && (before->content || (before->target && before->flags & LOSES_TARGET));
    if (before->flags & RECORD_LAST_NAME)
        g_hash_table_remove(search->files, &before->state);
    else if (is_users || is_flagged)
        g_hash_table_insert(search->files, g_memdup2(&before->state, sizeof before->state),
                            GINT_TO_POINTER(is_users && !is_kept));
    return is_users && is_kept;
}

static void note(const Record *record, gpointer data)
{
    Search *search = data;
    if (record->kind == RECORD_REF)
        return;
    OnlyCopy *latest = g_hash_table_lookup(search->left, record->path);
    if (record->kind == RECORD_BEFORE && keeps_users_work(search, record)) {
        latest = g_new0(OnlyCopy, 1);
        latest->before = duplicate(record);
        g_ptr_array_add(search->copies, latest);
        g_hash_table_insert(search->left, latest->before.path, latest);
    }
    if (latest) {
        record_clear(&latest->left);
        latest->left = duplicate(record);
    }
}

static bool is_back(const Journal *journal, const Record *before)
{
    if (before->content) {
        g_autofree char *path = kept_path(journal, before->content);
        bool is_lost = access(path, F_OK) != 0 && errno == ENOENT;
        return is_lost || kept_is_in_worktree(journal, before->content, before->path);
    }
    autofd int link = files_open_beneath(journal->project.worktree, before->path, O_PATH | O_NOFOLLOW);
    g_autofree char *target = link >= 0 ? store_read_link(link, "") : NULL;
    return g_strcmp0(target, before->target) == 0;
}

GPtrArray *only_copies_find(const Journal *journal, GError **error)
{
    g_autoptr(GPtrArray) all = g_ptr_array_new_with_free_func(copy_free);
    g_autoptr(GHashTable) files = g_hash_table_new_full(file_state_hash, file_state_equal, g_free, NULL);
    g_autoptr(GHashTable) left = g_hash_table_new(g_str_hash, g_str_equal);
    gint64 offset = 0;
    if (!journal_read(journal, &offset, note, &(Search){all, files, left}, error))
        return NULL;
    GPtrArray *copies = g_ptr_array_new_with_free_func(copy_free);
    for (guint i = 0; i < all->len; i++) {
        const Record *before = &((OnlyCopy *)all->pdata[i])->before;
        const OnlyCopy *latest = g_hash_table_lookup(left, before->path);
        if (!is_back(journal, before))
            g_ptr_array_add(copies, g_memdup2(&(OnlyCopy){duplicate(before), duplicate(&latest->left)},
                                              sizeof(OnlyCopy)));
    }
    return copies;
}

static int remove_unless_kept(const WalkEntry *entry, void *kept)
{
    return g_hash_table_contains(kept, entry->name) ? 0 : or_errno(unlinkat(entry->folder, entry->name, 0));
}

static void add_change(GString *log, const Record *before, const Record *left)
{
    g_autofree char *first = record_format(before);
    g_autofree char *second = record_format(
        &(Record){RECORD_AFTER, before->time, before->path, left->state, .target = left->target});
    g_string_append_printf(log, "%s%s", first, second);
}

/* An undo takes a missing folder that has no record for one that the user removed. Its mode is not known. */
static void add_missing_folders(GString *log, const Journal *journal, const Record *before, GHashTable *seen)
{
    for (const char *slash = strchr(before->path, '/'); slash; slash = strchr(slash + 1, '/')) {
        char *folder = g_strndup(before->path, slash - before->path);
        if (g_hash_table_add(seen, folder) && kept_path_is_missing(journal, folder))
            add_change(log, &(Record){RECORD_BEFORE, before->time, folder, .state.mode = S_IFDIR | 0700},
                       &(Record){0});
    }
}

bool only_copies_keep(const Journal *journal, const GPtrArray *copies, GError **error)
{
    g_autoptr(GString) log = g_string_new(NULL);
    g_autoptr(GHashTable) kept = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) folders = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < copies->len; i++) {
        const OnlyCopy *copy = copies->pdata[i];
        Record before = copy->before;
        before.flags = (before.flags & ~RECORD_BY_UNDO) | RECORD_ONLY_COPY | RECORD_FOREIGN;
        add_change(log, &before, &copy->left);
        add_missing_folders(log, journal, &before, folders);
        if (before.content)
            g_hash_table_add(kept, before.content);
    }
    g_autofree char *path = journal_file(journal, JOURNAL_LOG);
    if (!g_file_set_contents_full(path, log->str, (gssize)log->len,
                                  G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, 0600, error))
        return false;
    autofd int folder = open(journal->path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    int result = walk_folder(folder, JOURNAL_CONTENT, remove_unless_kept, kept);
    return result == 0 || fail(error, "cannot trim the journal %s: %s", journal->path, g_strerror(-result));
}
