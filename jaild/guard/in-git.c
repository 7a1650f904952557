#include "jaild/guard/in-git.h"

#include <string.h>

#include "jaild/git/blob-id.h"
#include "jaild/guard/store.h"

#define NANOSECONDS 1000000000

struct InGit {
    Daemon *daemon;
    GMutex lock;
    GStringChunk *texts;
    GHashTable *blobs, *stashed, *tracked;
    GHashTable
        *unchanged; /* "INODE SIZE SECONDS:NANOSECONDS" of the index's files, cut to 32 bits as there */
    size_t id_length;
};

InGit *in_git_new(Daemon *daemon)
{
    InGit *git = g_new(InGit, 1);
    *git = (InGit){daemon,
                   .texts = g_string_chunk_new(1 << 16),
                   g_hash_table_new(g_str_hash, g_str_equal),
                   g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                   g_hash_table_new(g_str_hash, g_str_equal),
                   g_hash_table_new(g_str_hash, g_str_equal)};
    g_mutex_init(&git->lock);
    return git;
}

void in_git_free(InGit *git)
{
    g_hash_table_unref(git->blobs);
    g_hash_table_unref(git->stashed);
    g_hash_table_unref(git->tracked);
    g_hash_table_unref(git->unchanged);
    g_string_chunk_free(git->texts);
    g_mutex_clear(&git->lock);
    g_free(git);
}

/* The daemon tells each committed blob once, and the stashed ones anew after a row "stashed". */
static void learn(InGit *git)
{
    g_autoptr(GString) request = g_string_new("blobs\n");
    g_autoptr(GPtrArray) rows = daemon_ask(git->daemon, request);
    bool is_stashed = false;
    for (guint i = 0; rows && i < rows->len; i++) {
        GStrv words = rows->pdata[i];
        if (g_str_equal(words[0], "stashed")) {
            is_stashed = true;
            g_hash_table_remove_all(git->stashed);
            continue;
        }
        if (g_str_equal(words[0], "tracked") && words[1]) {
            g_hash_table_add(git->tracked, g_string_chunk_insert(git->texts, words[1]));
            continue;
        }
        git->id_length = strlen(words[0]);
        if (is_stashed)
            g_hash_table_add(git->stashed, g_strdup(words[0]));
        else
            g_hash_table_add(git->blobs, g_string_chunk_insert(git->texts, words[0]));
        if (words[1])
            g_hash_table_add(git->unchanged, g_string_chunk_insert(git->texts, words[1]));
    }
}

static bool has_any(GHashTable *blobs, GStrv ids)
{
    for (char **id = ids; id && *id; id++)
        if (g_hash_table_contains(blobs, *id))
            return true;
    return false;
}

InGitState in_git_find(InGit *git, int fd, const FileState *state)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&git->lock);
    if (!git->id_length)
        learn(git);
    g_autofree char *stamp =
        g_strdup_printf("%u %u %u:%u", (guint32)state->inode, (guint32)state->size,
                        (guint32)(state->modified / NANOSECONDS), (guint32)(state->modified % NANOSECONDS));
    if (!git->id_length || g_hash_table_contains(git->unchanged, stamp))
        return git->id_length ? IN_GIT_COMMITTED : IN_GIT_NOT;
    autofd int file = open(store_descriptor_path(fd).text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    g_auto(GStrv) ids = blob_ids_of_file(file, git->id_length);
    if (ids && !has_any(git->blobs, ids))
        learn(git);
    return has_any(git->blobs, ids)     ? IN_GIT_COMMITTED
           : has_any(git->stashed, ids) ? IN_GIT_STASHED
                                        : IN_GIT_NOT;
}

bool in_git_tracks(InGit *git, const char *path)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&git->lock);
    if (!git->id_length)
        learn(git);
    return g_hash_table_contains(git->tracked, path);
}

void in_git_catch_up(InGit *git)
{
    g_autoptr(GString) request = g_string_new("await-commits\n");
    g_autoptr(GPtrArray) rows = daemon_ask_at_length(git->daemon, request);
}
