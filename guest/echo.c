#include "guest/echo.h"

#include <sys/stat.h>

#include "common/channel.h"
#include "common/escaped-words.h"

#define MAX_WAITING 64

static bool touch(const char *path)
{
    /* The time that is set comes back as the file's own, and would hide the change from this kernel's cache.
     */
    struct statx status;
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, CHANNEL_ECHO_TIME};
    return statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW | AT_STATX_FORCE_SYNC, STATX_MTIME, &status) == 0 &&
           utimensat(AT_FDCWD, path, times, AT_SYMLINK_NOFOLLOW) == 0;
}

static void echo(gpointer owned_paths, gpointer unused)
{
    g_autofree char *line = owned_paths;
    g_auto(GStrv) paths = escaped_words_split(line);
    for (size_t i = 0; paths && paths[i]; i++) {
        g_autofree char *path = g_build_filename(GUEST_SHARE "/worktree", paths[i], NULL);
        g_autofree char *folder = g_path_get_dirname(path);
        if (!touch(path))
            touch(folder);
    }
}

void echo_changes(char *owned_paths)
{
    static GThreadPool *pool;
    if (!pool)
        pool = g_thread_pool_new(echo, NULL, 1, FALSE, NULL);
    if (g_thread_pool_unprocessed(pool) < MAX_WAITING)
        g_thread_pool_push(pool, owned_paths, NULL);
    else
        g_free(owned_paths);
}
