#include "jaild/secrets/keyring.h"

#include <libsecret/secret.h>
#include <string.h>

#define ALTERNATIVE "a [secret] section can use `command` or `host-env` instead"

static const SecretSchema schema = {
    .name = "agent-jail.Secret",
    .attributes = {{"name", SECRET_SCHEMA_ATTRIBUTE_STRING}},
};

bool keyring_check_bus(const char *const *environment, GError **error)
{
    const char *address = g_environ_getenv((char **)environment, "DBUS_SESSION_BUS_ADDRESS");
    const char *runtime = g_environ_getenv((char **)environment, "XDG_RUNTIME_DIR");
    g_autofree char *usual = runtime ? g_build_filename(runtime, "bus", NULL) : NULL;
    return (address && *address) || (usual && g_file_test(usual, G_FILE_TEST_EXISTS)) ||
           fail(error, "there is no keyring, because there is no session bus; " ALTERNATIVE);
}

/* Our items, with their collections unlocked: a locked one would look empty. */
static bool search(const char *name, SecretSearchFlags flags, GList **items, GError **error)
{
    g_auto(GStrv) environment = g_get_environ();
    if (!keyring_check_bus((const char *const *)environment, error))
        return false;
    g_autoptr(GError) cause = NULL;
    g_autoptr(SecretService) service = secret_service_get_sync(SECRET_SERVICE_OPEN_SESSION, NULL, &cause);
    if (!service) {
        g_dbus_error_strip_remote_error(cause);
        return fail(error,
                    "no keyring answers on the session bus (%s); start one, such as gnome-keyring, or %s",
                    cause->message, ALTERNATIVE);
    }
    g_autoptr(GHashTable) attributes = g_hash_table_new(g_str_hash, g_str_equal);
    if (name)
        g_hash_table_insert(attributes, "name", (char *)name);
    *items = secret_service_search_sync(service, &schema, attributes,
                                        SECRET_SEARCH_ALL | SECRET_SEARCH_UNLOCK | flags, NULL, &cause);
    if (cause)
        return fail(error, "cannot search the keyring: %s", cause->message);
    for (const GList *link = *items; link; link = link->next)
        if (secret_item_get_locked(link->data))
            return fail(error, "the keyring is locked; unlock it and try again");
    return true;
}

bool keyring_store(const char *name, const char *value, GError **error)
{
    g_autolist(SecretItem) items = NULL;
    if (!search(name, SECRET_SEARCH_NONE, &items, error))
        return false;
    g_autofree char *label = g_strconcat("agent-jail: ", name, NULL);
    g_autoptr(GError) cause = NULL;
    return secret_password_store_sync(&schema, SECRET_COLLECTION_DEFAULT, label, value, NULL, &cause, "name",
                                      name, NULL) ||
           fail(error, "the keyring did not store secret %s: %s", name,
                cause ? cause->message : "its dialog was dismissed");
}

char *keyring_lookup(const char *name, GError **error)
{
    g_autolist(SecretItem) items = NULL;
    if (!search(name, SECRET_SEARCH_LOAD_SECRETS, &items, error))
        return NULL;
    g_autoptr(SecretValue) value = items ? secret_item_get_secret(items->data) : NULL;
    const char *text = value ? secret_value_get_text(value) : NULL;
    if (!text)
        fail(error, "the keyring has no secret %s; run `jailctl secret set %s`", name, name);
    return g_strdup(text);
}

bool keyring_remove(const char *name, GError **error)
{
    g_autolist(SecretItem) items = NULL;
    if (!search(name, SECRET_SEARCH_NONE, &items, error))
        return false;
    for (const GList *link = items; link; link = link->next) {
        g_autoptr(GError) cause = NULL;
        if (!secret_item_delete_sync(link->data, NULL, &cause))
            return fail(error, "the keyring did not remove secret %s: %s", name,
                        cause ? cause->message : "its dialog was dismissed");
    }
    return items || fail(error, "the keyring has no secret %s", name);
}

static void item_free(gpointer data)
{
    g_free(((KeyringItem *)data)->name);
    g_free(data);
}

static int compare_items(gconstpointer a, gconstpointer b)
{
    return g_strcmp0((*(KeyringItem *const *)a)->name, (*(KeyringItem *const *)b)->name);
}

GPtrArray *keyring_list(GError **error)
{
    g_autolist(SecretItem) items = NULL;
    if (!search(NULL, SECRET_SEARCH_NONE, &items, error))
        return NULL;
    GPtrArray *list = g_ptr_array_new_with_free_func(item_free);
    for (const GList *link = items; link; link = link->next) {
        g_autoptr(GHashTable) attributes = secret_item_get_attributes(link->data);
        KeyringItem item = {g_strdup(g_hash_table_lookup(attributes, "name")),
                            (gint64)secret_item_get_modified(link->data)};
        g_ptr_array_add(list, g_memdup2(&item, sizeof item));
    }
    g_ptr_array_sort(list, compare_items);
    return list;
}
