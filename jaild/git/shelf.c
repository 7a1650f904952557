#include "jaild/git/shelf.h"

#include <string.h>

#include "jaild/git/host-refs.h"

struct Shelf {
    const Stores *stores;
    char *prefix;
    Refs *ids;        /* by name */
    Refs *full_names; /* by name */
};

Shelf *shelf_new(const Stores *stores)
{
    return g_memdup2(&(Shelf){stores, NULL, refs_new(), refs_new()}, sizeof(Shelf));
}

void shelf_free(Shelf *shelf)
{
    g_free(shelf->prefix);
    g_hash_table_unref(shelf->ids);
    g_hash_table_unref(shelf->full_names);
    g_free(shelf);
}

/* A name can be used again, and an earlier jail's work must not be overwritten. */
static bool choose_prefix(Shelf *shelf, GError **error)
{
    const char *jail = shelf->stores->folder->name;
    for (int number = 1; !shelf->prefix; number++) {
        g_autofree char *prefix = number == 1 ? g_strdup_printf("refs/jail/%s/", jail)
                                              : g_strdup_printf("refs/jail/%s-%d/", jail, number);
        g_autofree char *first =
            repo_line(shelf->stores->host, GIT_PLAIN, GIT_ARGS("for-each-ref", "--count=1", prefix), error);
        if (!first)
            return false;
        if (!first[0])
            shelf->prefix = g_steal_pointer(&prefix);
    }
    return true;
}

const char *shelf_put(Shelf *shelf, const char *name, const char *id, GError **error)
{
    const char *old_id = refs_get(shelf->ids, name);
    if (g_strcmp0(old_id, id) == 0)
        return refs_get(shelf->full_names, name);
    if (!choose_prefix(shelf, error))
        return NULL;
    g_autofree char *full_name = g_strconcat(shelf->prefix, name, NULL);
    /* A name can clash with a folder of refs, or be too long for the host's filesystem. */
    if (!host_ref_move(shelf->stores, full_name, old_id, id, NULL)) {
        g_free(full_name);
        full_name = g_strdup_printf("%sother/%s", shelf->prefix, id);
        if (!repo_do(shelf->stores->host, GIT_PLAIN, GIT_ARGS("update-ref", full_name, id), error))
            return NULL;
    }
    refs_set(shelf->ids, name, id);
    refs_set(shelf->full_names, name, full_name);
    return refs_get(shelf->full_names, name);
}

void shelf_drop(Shelf *shelf, const char *name)
{
    const char *id = refs_get(shelf->ids, name);
    if (!id || !host_ref_move(shelf->stores, refs_get(shelf->full_names, name), id, NULL, NULL))
        return;
    refs_set(shelf->full_names, name, NULL);
    refs_set(shelf->ids, name, NULL);
}

Refs *shelf_contents(const Shelf *shelf)
{
    return shelf->ids;
}
