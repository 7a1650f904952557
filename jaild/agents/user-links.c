#include "jaild/agents/user-links.h"

#include <string.h>

#include "common/dirs.h"
#include "jaild/agents/shares.h"

#define MAX_LINKS 40

typedef struct {
    const char *own_folder;
    int links;
} Way;

/* For a link to `target` that lies in `folder` or below. */
static bool check_link(const Way *way, const char *folder, const char *target, GError **error)
{
    g_autofree char *dot_git = g_build_filename(folder, ".git", NULL);
    g_autofree char *parent = g_path_get_dirname(folder);
    if (shares_was_jailed(folder))
        return fail(error, "a jail could have made the link in %s that leads to it", folder);
    if (access(dot_git, F_OK) == 0 && !dirs_below(folder, way->own_folder) && !dirs_below(folder, target))
        return fail(error, "a link leads out of the repository %s", folder);
    return strcmp(parent, folder) == 0 || check_link(way, parent, target, error);
}

static char *follow(Way *way, const char *folder, const char *path, GError **error)
{
    g_autofree char *here = g_strdup(g_path_is_absolute(path) ? "/" : folder);
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    for (size_t i = 0; names[i]; i++) {
        g_autofree char *next = g_canonicalize_filename(names[i], here);
        g_autofree char *link = g_file_read_link(next, NULL);
        if (link && ++way->links > MAX_LINKS) {
            fail(error, "its links form a loop");
            return NULL;
        }
        if (link) {
            g_free(next);
            if (!(next = follow(way, here, link, error)) || !check_link(way, here, next, error))
                return NULL;
        }
        g_free(here);
        here = g_steal_pointer(&next);
    }
    return g_steal_pointer(&here);
}

char *user_links_follow(const char *path, const char *own_folder, GError **error)
{
    return follow(&(Way){own_folder, 0}, "/", path, error);
}
