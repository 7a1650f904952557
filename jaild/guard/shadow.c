#include "jaild/guard/shadow.h"

#include "jaild/guard/covers.h"

#include <stdio.h>
#include <string.h>

static const char *last_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static int open_parent(const View *view, const char *path)
{
    g_autofree char *parent = g_path_get_dirname(path);
    return store_open_beneath(view->shadow->fd, parent, O_PATH | O_DIRECTORY);
}

static int make_folder(View *view, int parent, const char *name)
{
    int result = store_open_beneath(parent, name, O_PATH | O_DIRECTORY);
    if (result != -ENOENT || (result = quota_reserve(view->shadow->quota, parent, QUOTA_BLOCK)) < 0)
        return result;
    if ((result = or_errno(mkdirat(parent, name, 0700))) < 0) {
        quota_adjust(view->shadow->quota, -QUOTA_BLOCK);
        return result;
    }
    return store_open_beneath(parent, name, O_PATH | O_DIRECTORY);
}

int shadow_make_parents(View *view, const char *path)
{
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    int folder = store_open_beneath(view->shadow->fd, "", O_PATH);
    for (char **name = names; folder >= 0 && name[1]; name++) {
        autofd int parent = folder;
        folder = make_folder(view, parent, *name);
    }
    return folder;
}

int shadow_walk(const View *view, const char *path, WalkVisitor visit, void *data)
{
    return shadow_has_folder(view, path) ? walk_folder(view->shadow->fd, path, visit, data) : 0;
}

static int prune_entry(const WalkEntry *entry, void *data)
{
    View *view = data;
    if (covers_shadowed(view, entry->path, path_rules_classify(view->rules, entry->path)))
        return -ENOTEMPTY;
    if (walk_into(entry, prune_entry, view) == 0 && unlinkat(entry->folder, entry->name, AT_REMOVEDIR) == 0)
        quota_adjust(view->shadow->quota, -QUOTA_BLOCK);
    return 0;
}

int shadow_prune(View *view, const char *path)
{
    int result = shadow_walk(view, path, prune_entry, view);
    if (result < 0)
        return result;
    autofd int parent = open_parent(view, path);
    if (parent >= 0 && unlinkat(parent, last_name(path), AT_REMOVEDIR) == 0)
        quota_adjust(view->shadow->quota, -QUOTA_BLOCK);
    return 0;
}

bool shadow_has_folder(const View *view, const char *path)
{
    autofd int fd = store_open_beneath(view->shadow->fd, path, O_PATH | O_DIRECTORY);
    return fd >= 0;
}

int shadow_move(View *view, const char *from, const char *to, unsigned flags)
{
    autofd int source = open_parent(view, from);
    autofd int destination = shadow_make_parents(view, to);
    if (source < 0 || destination < 0)
        return MIN(source, destination);
    return or_errno(renameat2(source, last_name(from), destination, last_name(to), flags));
}
