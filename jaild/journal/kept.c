#include "jaild/journal/kept.h"

#include "common/files.h"
#include "jaild/journal/present.h"

char *kept_path(const Journal *journal, const char *content)
{
    return g_build_filename(journal->path, JOURNAL_CONTENT, content, NULL);
}

static off_t size_of(int fd)
{
    struct stat status;
    return fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : -1;
}

bool kept_is_in_worktree(const Journal *journal, const char *content, const char *path)
{
    g_autofree char *name = g_build_filename(JOURNAL_CONTENT, content, NULL);
    autofd int kept = files_open_beneath(journal->path, name, O_RDONLY);
    autofd int live = files_open_beneath(journal->project.worktree, path, O_RDONLY);
    return size_of(kept) >= 0 && size_of(kept) == size_of(live) && present_same_bytes(kept, live);
}

bool kept_path_is_missing(const Journal *journal, const char *path)
{
    autofd int fd = files_open_beneath(journal->project.worktree, path, O_PATH | O_NOFOLLOW);
    return fd < 0 && errno == ENOENT;
}
