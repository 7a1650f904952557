#include "jaild/agents/joining.h"

/* Maps each key's variable to its hosts, each base URL's to its value, and each [host] to its address. */
static GHashTable *read_destinations(const char *const *paths, GError **error)
{
    g_autoptr(GHashTable) destinations = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (size_t i = 0; paths && paths[i]; i++) {
        g_autoptr(GKeyFile) file = g_key_file_new();
        if (!g_key_file_load_from_file(file, paths[i], G_KEY_FILE_NONE, error)) {
            g_prefix_error(error, "%s: ", paths[i]);
            return NULL;
        }
        g_auto(GStrv) groups = g_key_file_get_groups(file, NULL);
        for (char **group = groups; *group; group++) {
            if (g_key_file_has_key(file, *group, "host-env", NULL))
                g_hash_table_insert(destinations, g_key_file_get_value(file, *group, "host-env", NULL),
                                    g_key_file_get_value(file, *group, "hosts", NULL));
            if (g_key_file_has_key(file, *group, "address", NULL))
                g_hash_table_insert(destinations, g_strdup(*group),
                                    g_key_file_get_value(file, *group, "address", NULL));
        }
        g_auto(GStrv) variables = g_key_file_get_keys(file, "env", NULL, NULL);
        for (char **variable = variables; variable && *variable; variable++)
            g_hash_table_insert(destinations, g_strdup(*variable),
                                g_key_file_get_value(file, "env", *variable, NULL));
    }
    return g_steal_pointer(&destinations);
}

bool joining_check(const char *const *had, const char *const *brought, GError **error)
{
    if (!brought)
        return true;
    g_autoptr(GHashTable) earlier = read_destinations(had, error);
    g_autoptr(GHashTable) wanted = earlier ? read_destinations(brought, error) : NULL;
    if (!wanted)
        return false;
    g_autoptr(GList) names = g_list_sort(g_hash_table_get_keys(wanted), (GCompareFunc)g_strcmp0);
    for (const GList *name = names; name; name = name->next) {
        const char *before = g_hash_table_lookup(earlier, name->data);
        const char *now = g_hash_table_lookup(wanted, name->data);
        if (before && g_strcmp0(before, now) != 0)
            return fail(error,
                        "this worktree's jail has %s for %s, and you have it for %s; set the same base URL "
                        "to join it, or `jailctl stop` it",
                        (char *)name->data, before, now);
    }
    return true;
}

GStrv joining_environment(const Policy *policy, const char *const *brought, const char *const *environment)
{
    g_autoptr(GHashTable) own = read_destinations(brought, NULL);
    GStrv offered = g_strdupv((char **)environment);
    for (guint i = 0; i < policy->secrets->len; i++) {
        const SecretRule *rule = policy->secrets->pdata[i];
        if (rule->is_from_profile && rule->source == SECRET_FROM_HOST_ENV &&
            !(own && rule->variables[0] && g_hash_table_contains(own, rule->variables[0])))
            offered = g_environ_unsetenv(offered, rule->reference);
    }
    return offered;
}
