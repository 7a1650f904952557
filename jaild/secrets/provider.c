#include "jaild/secrets/provider.h"

#include <string.h>

#include "common/dirs.h"

#define GROUP "login"
#define SUFFIX ".conf"

void provider_free(Provider *provider)
{
    g_free(provider->agent);
    g_free(provider->title);
    g_free(provider->authorize_url);
    g_free(provider->token_url);
    g_free(provider->client_id);
    g_free(provider->scopes);
    g_free(provider->redirect_host);
    g_free(provider->redirect_path);
    g_free(provider->redirect_ports);
    g_free(provider->paste_redirect);
    g_strfreev(provider->account);
    g_hash_table_unref(provider->authorize);
    g_hash_table_unref(provider->variables);
    g_free(provider);
}

static int compare_names(gconstpointer a, gconstpointer b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* The name becomes part of paths, so it must be one that the folder lists. */
static bool check_agent(const char *folder, const char *agent, GError **error)
{
    g_autoptr(GDir) listing = g_dir_open(folder, 0, error);
    if (!listing)
        return false;
    g_autoptr(GPtrArray) names = g_ptr_array_new_null_terminated(1, g_free, TRUE);
    for (const char *name; (name = g_dir_read_name(listing));)
        if (g_str_has_suffix(name, SUFFIX))
            g_ptr_array_add(names, g_strndup(name, strlen(name) - strlen(SUFFIX)));
    g_ptr_array_sort(names, compare_names);
    g_autofree char *known = g_strjoinv(", ", (char **)names->pdata);
    return g_strv_contains((const char *const *)names->pdata, agent) ||
           fail(error, "there is no login for \"%s\"; the agents are %s", agent, known);
}

static bool read_format(GKeyFile *file, const char *key, bool *is_json, GError **error)
{
    g_autofree char *format = g_key_file_get_string(file, GROUP, key, NULL);
    *is_json = g_strcmp0(format, "json") == 0;
    return *is_json || g_strcmp0(format, "form") == 0 || fail(error, "%s must be json or form", key);
}

static bool read_keys(GKeyFile *file, Provider *provider, GError **error)
{
    const struct {
        const char *key;
        char **value;
    } required[] = {
        {"title", &provider->title},
        {"authorize-url", &provider->authorize_url},
        {"token-url", &provider->token_url},
        {"client-id", &provider->client_id},
        {"scopes", &provider->scopes},
        {"redirect-host", &provider->redirect_host},
        {"redirect-path", &provider->redirect_path},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(required); i++)
        if (!(*required[i].value = g_key_file_get_string(file, GROUP, required[i].key, error)))
            return false;
    provider->paste_redirect = g_key_file_get_string(file, GROUP, "paste-redirect", NULL);
    provider->sends_state = g_key_file_get_boolean(file, GROUP, "code-with-state", NULL);
    provider->account = g_key_file_get_string_list(file, GROUP, "account", NULL, NULL);

    g_auto(GStrv) parameters = g_key_file_get_keys(file, "authorize", NULL, NULL);
    for (size_t i = 0; parameters && parameters[i]; i++)
        g_hash_table_insert(provider->authorize, g_strdup(parameters[i]),
                            g_key_file_get_value(file, "authorize", parameters[i], NULL));
    g_auto(GStrv) variables = g_key_file_get_keys(file, "variables", NULL, NULL);
    for (size_t i = 0; variables && variables[i]; i++)
        g_hash_table_insert(provider->variables, g_strdup(variables[i]),
                            g_key_file_get_string_list(file, "variables", variables[i], NULL, NULL));

    provider->redirect_ports =
        g_key_file_get_integer_list(file, GROUP, "redirect-ports", &provider->redirect_port_count, NULL);
    return (provider->redirect_ports || fail(error, "redirect-ports must be a list of numbers")) &&
           read_format(file, "code-format", &provider->is_code_json, error) &&
           read_format(file, "refresh-format", &provider->is_refresh_json, error);
}

Provider *provider_load(const char *agent, GError **error)
{
    g_autofree char *folder = dirs_data("logins");
    if (!check_agent(folder, agent, error))
        return NULL;
    g_autoptr(Provider) provider = g_new0(Provider, 1);
    provider->agent = g_strdup(agent);
    provider->authorize = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    provider->variables = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_strfreev);

    g_autofree char *path = g_strconcat(folder, "/", agent, SUFFIX, NULL);
    g_autoptr(GKeyFile) file = g_key_file_new();
    bool is_loaded = g_key_file_load_from_file(file, path, G_KEY_FILE_NONE, error);
    g_autofree char *reason = is_loaded ? g_key_file_get_value(file, GROUP, "unavailable", NULL) : NULL;
    if (reason)
        fail(error, "there is no login for %s: %s", agent, reason);
    else if (is_loaded && read_keys(file, provider, error))
        return g_steal_pointer(&provider);
    else
        g_prefix_error(error, "%s: ", path);
    return NULL;
}
