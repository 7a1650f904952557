#include "jaild/guard/view.h"

#include <string.h>

static bool add_read_only(View *view, const char *setting, GError **error)
{
    const char *equals = strchr(setting, '=');
    g_autofree char *name = g_strndup(setting, equals ? (size_t)(equals - setting) : 0);
    if (!equals || !name[strspn(name, ".")] || strchr(name, '/') || view_top(view, name))
        return fail(error, "--read-only needs NAME=FOLDER with a new, plain name, not \"%s\"", setting);
    Store *store = store_new(equals + 1, name, view->tops->len + 1, error);
    if (!store)
        return false;
    store->read_only = true;
    g_ptr_array_add(view->tops, store);
    return true;
}

View *view_new(const char *worktree, const char *shadow, char **read_only, const char *rules_file,
               gint64 quota, GError **error)
{
    g_autoptr(View) view = g_new0(View, 1);
    /* By default a stream of lookups could keep a rename waiting for good. */
    view->names_lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    view->rules = path_rules_new();
    view->tops = g_ptr_array_new_with_free_func((GDestroyNotify)store_free);
    view->quota = quota_new(quota);
    view->nodes = nodes_new(view->quota);
    if (!path_rules_load(view->rules, rules_file, error) ||
        !(view->shadow = store_new(shadow, NULL, 1, error)) ||
        !(view->worktree = store_new(worktree, "worktree", 0, error)))
        return NULL;
    g_ptr_array_add(view->tops, view->worktree);
    view->links = hard_links_new(view->worktree, view->rules);
    for (char **setting = read_only; setting && *setting; setting++)
        if (!add_read_only(view, *setting, error))
            return NULL;
    return g_steal_pointer(&view);
}

void view_free(View *view)
{
    g_clear_pointer(&view->links, hard_links_free);
    nodes_free(view->nodes);
    quota_free(view->quota);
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
