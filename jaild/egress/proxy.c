#include "jaild/egress/proxy.h"

#include <gio/gio.h>
#include <string.h>

#include "jaild/policy/host-pattern.h"

static const char *setting(const char *const *environment, const char *name)
{
    g_autofree char *capitals = g_ascii_strup(name, -1);
    const char *value = g_environ_getenv((GStrv)environment, name);
    if (!value || !value[0])
        value = g_environ_getenv((GStrv)environment, capitals);
    return value && value[0] ? value : NULL;
}

static bool is_exempt(const char *list, const char *host, guint16 port)
{
    g_auto(GStrv) words = g_strsplit_set(list, ", ", -1);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (size_t i = 0; words[i]; i++)
        if (words[i][0])
            g_strv_builder_add(builder, words[i]);
    g_auto(GStrv) exempt = g_strv_builder_end(builder);
    if (g_strv_contains((const char *const *)exempt, "*"))
        return true;
    g_autoptr(GProxyResolver) resolver = g_simple_proxy_resolver_new("http://proxy", exempt);
    g_autofree char *authority = host_name_join(host, port);
    g_autofree char *url = g_strconcat("http://", authority, NULL);
    g_auto(GStrv) ways = g_proxy_resolver_lookup(resolver, url, NULL, NULL);
    return ways && strcmp(ways[0], "direct://") == 0;
}

char *proxy_choose(const char *const *environment, const char *host, guint16 port, bool is_plain_http)
{
    const char *proxy = setting(environment, is_plain_http ? "http_proxy" : "https_proxy");
    if (!proxy)
        proxy = setting(environment, "all_proxy");
    const char *exemptions = setting(environment, "no_proxy");
    if (!proxy || (exemptions && is_exempt(exemptions, host, port)))
        return NULL;
    return g_strconcat(strstr(proxy, "://") ? "" : "http://", proxy, NULL);
}

char *proxy_authorization(const char *url)
{
    g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_NONE, NULL);
    const char *user = uri ? g_uri_get_userinfo(uri) : NULL;
    g_autofree char *encoded = user ? g_base64_encode((const guint8 *)user, strlen(user)) : NULL;
    return encoded ? g_strconcat("Basic ", encoded, NULL) : NULL;
}
