#include "jaild/guard/view.h"

#include "jaild/guard/screen.h"
#include "jaild/guard/walk.h"

#include <string.h>

static Store *add_top(View *view, const char *setting, GError **error)
{
    const char *equals = strchr(setting, '=');
    g_autofree char *name = g_strndup(setting, equals ? (size_t)(equals - setting) : 0);
    if (!equals || !name[strspn(name, ".")] || strchr(name, '/') || view_top(view, name)) {
        fail(error, "another folder needs NAME=FOLDER with a new, plain name, not \"%s\"", setting);
        return NULL;
    }
    Store *store = store_new(equals + 1, name, view->tops->len + 1, error);
    if (store)
        g_ptr_array_add(view->tops, store);
    return store;
}

static Quota *add_quota(View *view, gint64 limit)
{
    Quota *quota = quota_new(limit);
    g_ptr_array_add(view->quotas, quota);
    return quota;
}

bool view_add_read_only(View *view, const char *setting, GError **error)
{
    Store *store = add_top(view, setting, error);
    if (!store)
        return false;
    store->read_only = true;
    store->quota = view->worktree->quota;
    return true;
}

bool view_add_screened(View *view, const char *setting, GError **error)
{
    if (!view_add_read_only(view, setting, error))
        return false;
    Store *store = view->tops->pdata[view->tops->len - 1];
    store->screen = screen_new(store, strchr(setting, '=') + 1, error);
    return store->screen != NULL;
}

static int charge_entry(const WalkEntry *entry, void *quota)
{
    struct stat status;
    int result = or_errno(fstatat(entry->folder, entry->name, &status, AT_SYMLINK_NOFOLLOW));
    if (result == 0) {
        quota_adjust(quota, QUOTA_BLOCK + (S_ISREG(status.st_mode) ? status.st_blocks * 512 : 0));
        result = walk_into(entry, charge_entry, quota);
    }
    /* Another jail may be at work in the folder. */
    return result == -ENOENT ? 0 : result;
}

bool view_add_bounded(View *view, const char *setting, gint64 limit, GError **error)
{
    Store *store = add_top(view, setting, error);
    if (!store)
        return false;
    store->quota = add_quota(view, limit);
    /* What an earlier guest put out of sight, in a closed or very deep folder, may be of any size. */
    if (walk_folder(store->fd, "", charge_entry, store->quota) < 0)
        quota_adjust(store->quota, limit);
    return true;
}

View *view_new(const char *worktree, const char *shadow, const char *rules_file, gint64 quota, GError **error)
{
    g_autoptr(View) view = g_new0(View, 1);
    /* By default a stream of lookups could keep a rename waiting for good. */
    view->names_lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    view->rules = path_rules_new();
    view->tops = g_ptr_array_new_with_free_func((GDestroyNotify)store_free);
    view->quotas = g_ptr_array_new_with_free_func((GDestroyNotify)quota_free);
    view->nodes = nodes_new();
    view->covers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    view->cover_news = g_async_queue_new();
    if (!path_rules_load(view->rules, rules_file, error) ||
        !(view->shadow = store_new(shadow, NULL, 1, error)) ||
        !(view->worktree = store_new(worktree, "worktree", 0, error)))
        return NULL;
    g_ptr_array_add(view->tops, view->worktree);
    view->links = hard_links_new(view->worktree, view->rules);
    view->worktree->has_rules = view->shadow->has_rules = true;
    view->worktree->quota = view->shadow->quota = add_quota(view, quota);
    return g_steal_pointer(&view);
}

void view_free(View *view)
{
    g_clear_pointer(&view->links, hard_links_free);
    g_clear_pointer(&view->keeper, keeper_free);
    g_hash_table_unref(view->covers);
    g_async_queue_unref(view->cover_news);
    nodes_free(view->nodes);
    g_ptr_array_unref(view->quotas);
    for (guint i = 0; i < view->tops->len; i++)
        g_clear_pointer(&((Store *)view->tops->pdata[i])->screen, screen_free);
    g_ptr_array_unref(view->tops);
    store_free(view->shadow);
    path_rules_free(view->rules);
    g_free(view);
}

const Store *view_top(const View *view, const char *name)
{
    for (guint i = 0; i < view->tops->len; i++) {
        const Store *store = view->tops->pdata[i];
        if (g_str_equal(store->name, name))
            return store;
    }
    return NULL;
}

NamesLock *view_follow_names(View *view)
{
    pthread_rwlock_rdlock(&view->names_lock);
    return &view->names_lock;
}

NamesLock *view_change_names(View *view)
{
    pthread_rwlock_wrlock(&view->names_lock);
    return &view->names_lock;
}
