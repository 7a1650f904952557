#include "jaild/agents/endpoint.h"

#include <string.h>

#include "common/dirs.h"
#include "jaild/agents/shares.h"
#include "jaild/policy/address.h"
#include "jaild/policy/network-rules.h"
#include "jaild/policy/shipped.h"

typedef struct {
    const AgentProfile *profile;
    const Policy *usual;
    char **environment;
    GKeyFile *settings;
    GPtrArray *notices;
} Redirection;

static const SecretRule *find_secret(const Policy *policy, const char *group)
{
    for (guint i = 0; i < policy->secrets->len; i++) {
        const SecretRule *rule = policy->secrets->pdata[i];
        g_autofree char *heading = g_strconcat("secret ", rule->name, NULL);
        if (strcmp(heading, group) == 0)
            return rule;
    }
    return NULL;
}

/* Under a new name, as a section of the user's with the old one would give it another source. */
static void copy_secret(GKeyFile *settings, const char *group, const char *hosts, guint64 budget)
{
    g_autofree char *copy = g_strconcat(group, "-base-url", NULL);
    g_auto(GStrv) keys = g_key_file_get_keys(settings, group, NULL, NULL);
    for (size_t i = 0; keys[i]; i++) {
        g_autofree char *value = g_key_file_get_value(settings, group, keys[i], NULL);
        g_key_file_set_value(settings, copy, keys[i], value);
    }
    g_key_file_set_value(settings, copy, "hosts", hosts);
    if (budget)
        g_key_file_set_uint64(settings, copy, "budget", budget);
}

/* Returns the variables that hold a key for `to`, for people. */
static char *move_secrets(const Redirection *redirection, const char *from, const char *to)
{
    GKeyFile *settings = redirection->settings;
    GString *moved = g_string_new(NULL);
    g_auto(GStrv) groups = g_key_file_get_groups(settings, NULL);
    for (size_t i = 0; groups[i]; i++) {
        g_autofree char *hosts = g_key_file_get_value(settings, groups[i], "hosts", NULL);
        g_autofree char *variable = g_key_file_get_value(settings, groups[i], "host-env", NULL);
        if (g_strcmp0(hosts, from) != 0 && !g_key_file_has_key(settings, groups[i], "login", NULL))
            continue;
        const SecretRule *rule = find_secret(redirection->usual, groups[i]);
        bool follows = rule && variable &&
                       g_strv_contains((const char *const *)redirection->profile->endpoint_keys, variable);
        const char *key = follows ? g_environ_getenv(redirection->environment, variable) : NULL;
        if (follows)
            copy_secret(settings, groups[i], to, rule->budget);
        if (key && key[0])
            g_string_append_printf(moved, "%s%s", moved->len ? " and " : "", variable);
        /* The user's own keeps its place before the copy, so that the copy's placeholder is the one in use.
         */
        if (!key || !key[0] || g_strcmp0(rule->reference, variable) == 0)
            g_key_file_remove_group(settings, groups[i], NULL);
    }
    return g_string_free(moved, FALSE);
}

static void append(GKeyFile *settings, const char *group, const char *key, const char *word)
{
    g_autofree char *had = g_key_file_get_value(settings, group, key, NULL);
    g_autofree char *list = had ? g_strconcat(had, "; ", word, NULL) : g_strdup(word);
    g_key_file_set_value(settings, group, key, list);
}

/* Allows below `path` what the agent's preset allows below `usual_base`. */
static bool allow_model_api(const Redirection *redirection, const char *section, const char *usual_base,
                            const char *path, GError **error)
{
    const char *name = redirection->profile->name;
    g_autofree char *preset = shipped_path(SHIPPED_PRESET, name);
    g_autoptr(GPtrArray) rules = g_ptr_array_new_with_free_func((GDestroyNotify)host_rule_free);
    if (!network_rules_read_preset(preset, name, preset, rules, error))
        return false;
    for (guint i = 0; i < rules->len; i++) {
        const HostRule *rule = rules->pdata[i];
        const char *rest = dirs_below(usual_base, host_pattern_text(rule->pattern));
        if (!rest)
            continue;
        g_autofree char *allowed = g_build_path("/", "/", path, rest, NULL);
        g_autofree char *methods = rule->methods ? g_strjoinv("; ", rule->methods) : g_strdup("*");
        append(redirection->settings, section, "paths", allowed);
        append(redirection->settings, section, "methods", methods);
    }
    return g_key_file_has_key(redirection->settings, section, "paths", NULL) ||
           fail(error, "%s allows nothing at %s", preset, usual_base);
}

/* The URL is never quoted in an error: it may hold a password. */
static bool redirect(const Redirection *redirection, const char *variable, const char *url,
                     const char *usual_base, GError **error)
{
    g_autofree char *usual_host = g_strndup(usual_base, strcspn(usual_base, "/"));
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
    bool has_proxy = g_environ_getenv(redirection->environment, "https_proxy") ||
                     g_environ_getenv(redirection->environment, "HTTPS_PROXY");
    if (is_local || !has_proxy)
        g_key_file_set_value(redirection->settings, section, "address", address);
    g_key_file_set_value(redirection->settings, "env", variable, guest_url);
    g_autofree char *keys = move_secrets(redirection, usual_host, authority);
    g_ptr_array_add(
        redirection->notices,
        g_strdup_printf(
            "%s leads to %s, which gets %s from your environment, and no login or other key for %s", variable,
            address, keys[0] ? keys : "no key", usual_host));
    return allow_model_api(redirection, section, usual_base, path, error);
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

char *endpoint_settings(const AgentProfile *profile, const Policy *usual, const char *const *environment,
                        GPtrArray *notices, GError **error)
{
    g_autoptr(GKeyFile) settings = g_key_file_new();
    if (!g_key_file_load_from_file(settings, profile->settings, G_KEY_FILE_NONE, error)) {
        g_prefix_error(error, "%s: ", profile->settings);
        return NULL;
    }
    Redirection redirection = {profile, usual, (char **)environment, settings, notices};
    guint earlier_notices = notices->len;
    for (size_t i = 0; profile->endpoints[i]; i++) {
        g_auto(GStrv) sides = g_strsplit(profile->endpoints[i], "=", 2);
        const char *url = sides[0] && sides[1] ? g_environ_getenv((char **)environment, sides[0]) : NULL;
        if (url && url[0] && !redirect(&redirection, sides[0], url, sides[1], error))
            return NULL;
    }
    return notices->len > earlier_notices ? save(settings, profile->name, error)
                                          : g_strdup(profile->settings);
}
