#include "jaild/guard/bare-repository.h"

#include "jaild/policy/path-rules.h"

#include <string.h>

static bool has(int root, const char *path, const char *name, const char *added)
{
    struct stat status;
    g_autofree char *below = store_join(path, name);
    return g_ascii_strcasecmp(name, added) == 0 || fstatat(root, below, &status, AT_SYMLINK_NOFOLLOW) == 0;
}

static bool is_complete(int root, const char *path, const char *added)
{
    return has(root, path, "HEAD", added) &&
           (has(root, path, "commondir", added) ||
            (has(root, path, "objects", added) && has(root, path, "refs", added)));
}

bool bare_repository_is(int root, const char *path)
{
    return is_complete(root, path, "");
}

bool bare_repository_covers(int worktree, const char *path)
{
    g_autofree char *folder = g_strdup(path);
    while (*folder) {
        if (bare_repository_is(worktree, folder))
            return true;
        char *slash = strrchr(folder, '/');
        *(slash ? slash : folder) = '\0';
    }
    return bare_repository_is(worktree, "") && !has(worktree, "", ".git", "");
}

bool bare_repository_has_part_named(const char *name)
{
    static const char *const signs[] = {"head", "objects", "refs", "commondir", NULL};
    g_autofree char *folded = path_name_fold(name);
    return g_strv_contains(signs, folded);
}

bool bare_repository_completed_by(int folder, const char *name)
{
    g_autofree char *folded = path_name_fold(name);
    return bare_repository_has_part_named(name) && is_complete(folder, "", folded);
}
