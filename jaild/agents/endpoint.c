#include "jaild/agents/endpoint.h"

#include <string.h>

#include "common/dirs.h"
#include "jaild/agents/shares.h"
#include "jaild/policy/address.h"
#include "jaild/policy/host-pattern.h"

static void move_secrets(GKeyFile *settings, const char *from, const char *to)
{
    g_auto(GStrv) groups = g_key_file_get_groups(settings, NULL);
    for (size_t i = 0; groups[i]; i++) {
        g_autofree char *hosts = g_key_file_get_value(settings, groups[i], "hosts", NULL);
        if (g_key_file_has_key(settings, groups[i], "login", NULL))
            g_key_file_remove_group(settings, groups[i], NULL);
        else if (g_strcmp0(hosts, from) == 0)
            g_key_file_set_value(settings, groups[i], "hosts", to);
    }
}

/* The URL is never quoted in an error: it may hold a password. */
static bool redirect(GKeyFile *settings, const char *variable, const char *url, const char *usual_host,
                     bool has_proxy, bool *is_changed, GError **error)
{
    g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_ENCODED, NULL);
    const char *scheme = uri ? g_uri_get_scheme(uri) : "";
    bool is_plain = strcmp(scheme, "http") == 0;
    g_autofree char *host =
        uri && g_uri_get_host(uri) ? host_name_canonical(g_uri_get_host(uri), NULL) : NULL;
    if (!host || (!is_plain && strcmp(scheme, "https") != 0) || g_uri_get_userinfo(uri) ||
        g_uri_get_query(uri) ||
        !g_regex_match_simple("^[A-Za-z0-9._~/%@:=+-]*$", g_uri_get_path(uri),
                              G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0))
        return fail(error,
                    "%s must be an http or https URL with a plain path, and no user, password or query",
                    variable);
    bool is_local = address_classify_host(host) == ADDRESS_LOOPBACK;
    if (is_plain && !is_local)
        return fail(error, "%s names %s without https, and a key is never sent in the clear", variable, host);
    guint16 port = g_uri_get_port(uri) > 0 ? (guint16)g_uri_get_port(uri) : is_plain ? 80 : 443;
    if (strcmp(host, usual_host) == 0 && port == 443)
        return true;

    /* In the guest, localhost is the guest. */
    g_autofree char *name = is_local ? g_strconcat(usual_host, ".host.internal", NULL) : g_strdup(host);
    g_autofree char *authority = host_name_join(name, port);
    g_autofree char *address = host_name_join(host, port);
    g_autofree char *section = g_strconcat("host ", authority, NULL);
    const char *path = g_uri_get_path(uri);
    g_autofree char *guest_url = g_strconcat(scheme, "://", authority, path, NULL);
    if (host_name_is_address(name) && strchr(name, ':'))
        return fail(error, "%s must give its server by name, not by an IPv6 address", variable);
    /* Pinned even to its own name, as a company's gateway often has a private address. But a pin would go
     * round the caller's proxy. */
    if (is_local || !has_proxy)
        g_key_file_set_value(settings, section, "address", address);
    g_key_file_set_value(settings, section, "paths", path[0] ? path : "/");
    g_key_file_set_value(settings, "env", variable, guest_url);
    move_secrets(settings, usual_host, authority);
    *is_changed = true;
    return true;
}

static char *save(GKeyFile *settings, const char *agent, GError **error)
{
    g_autofree char *text = g_key_file_to_data(settings, NULL, NULL);
    g_autofree char *key = shares_key(text);
    g_autofree char *folder = dirs_cache("endpoints", NULL);
    g_autofree char *path = g_strdup_printf("%s/%s-%s.conf", folder, agent, key);
    return dirs_make(folder, error) && g_file_set_contents(path, text, -1, error) ? g_steal_pointer(&path)
                                                                                  : NULL;
}

char *endpoint_settings(const AgentProfile *profile, const char *const *environment, GError **error)
{
    g_autoptr(GKeyFile) settings = g_key_file_new();
    if (!g_key_file_load_from_file(settings, profile->settings, G_KEY_FILE_NONE, error)) {
        g_prefix_error(error, "%s: ", profile->settings);
        return NULL;
    }
    bool has_proxy = g_environ_getenv((char **)environment, "https_proxy") ||
                     g_environ_getenv((char **)environment, "HTTPS_PROXY");
    bool is_changed = false;
    for (size_t i = 0; profile->endpoints[i]; i++) {
        g_auto(GStrv) sides = g_strsplit(profile->endpoints[i], "=", 2);
        const char *url = sides[0] && sides[1] ? g_environ_getenv((char **)environment, sides[0]) : NULL;
        if (url && url[0] && !redirect(settings, sides[0], url, sides[1], has_proxy, &is_changed, error))
            return NULL;
    }
    return is_changed ? save(settings, profile->name, error) : g_strdup(profile->settings);
}
