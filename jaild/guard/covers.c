#include "jaild/guard/covers.h"

#include <string.h>

#include "common/dirs.h"

#define MAX_COVERS 4096

static bool cut_last_name(char *path)
{
    char *slash = strrchr(path, '/');
    if (slash)
        *slash = '\0';
    return slash != NULL;
}

bool covers_has(const View *view, const char *path)
{
    if (g_hash_table_size(view->covers) == 0)
        return false;
    g_autofree char *part = g_strdup(path);
    while (!g_hash_table_contains(view->covers, part))
        if (!cut_last_name(part))
            return false;
    return true;
}

bool covers_shadowed(const View *view, const char *path, PathClass class)
{
    return class == PATH_HIDDEN || covers_has(view, path);
}

static bool is_in_guests_repository(const View *view, const char *path)
{
    g_autofree char *folder = g_strdup(path);
    while (cut_last_name(folder)) {
        g_autofree char *dot_git = store_join(folder, ".git");
        autofd int guests = store_open_beneath(view->shadow->fd, dot_git, O_PATH);
        autofd int hosts = store_open_beneath(view->worktree->fd, dot_git, O_PATH);
        if (guests >= 0 && hosts < 0)
            return true;
    }
    return false;
}

/* What tools generate and what a clone brings stay the guest's own. An ignored `.envrc` is the user's. */
static bool is_worth_a_prompt(const View *view, const char *path)
{
    if (!view->keeper || path_rules_classify(view->rules, path) != PATH_PROTECTED ||
        is_in_guests_repository(view, path))
        return false;
    g_autofree char *folder = g_strdup(path);
    if (!cut_last_name(folder))
        return true;
    bool by_folder = path_rules_classify(view->rules, folder) != PATH_PROTECTED;
    return !ignore_history_match(view->keeper->ignores, by_folder ? folder : path, by_folder,
                                 IGNORE_HISTORY_NOW);
}

static int add(View *view, const char *path)
{
    bool is_told = is_worth_a_prompt(view, path);
    if (is_told && !daemon_tell(view->keeper->daemon, "hold", path))
        return -EIO;
    g_hash_table_insert(view->covers, g_strdup(path), GINT_TO_POINTER(is_told));
    g_async_queue_push(view->cover_news, view);
    return 0;
}

int covers_add(View *view, const char *path)
{
    return g_hash_table_size(view->covers) < MAX_COVERS ? add(view, path) : -ENOSPC;
}

void covers_remove(View *view, const char *path)
{
    if (g_hash_table_lookup(view->covers, path))
        daemon_tell(view->keeper->daemon, "release", path);
    g_hash_table_remove(view->covers, path);
}

GPtrArray *covers_below(const View *view, const char *path)
{
    GPtrArray *found = g_ptr_array_new_with_free_func(g_free);
    GHashTableIter all;
    g_hash_table_iter_init(&all, view->covers);
    for (void *covered; g_hash_table_iter_next(&all, &covered, NULL);)
        if (!*path || (dirs_below(path, covered) && !g_str_equal(path, covered)))
            g_ptr_array_add(found, g_strdup(covered));
    return found;
}

void covers_move(View *view, const char *from, const char *to)
{
    g_autoptr(GPtrArray) stale = covers_below(view, to);
    g_autoptr(GPtrArray) moved = covers_below(view, from);
    for (guint i = 0; i < stale->len; i++)
        covers_remove(view, stale->pdata[i]);
    for (guint i = 0; i < moved->len; i++) {
        g_autofree char *path = g_strconcat(to, (char *)moved->pdata[i] + strlen(from), NULL);
        covers_remove(view, moved->pdata[i]);
        add(view, path);
    }
}
