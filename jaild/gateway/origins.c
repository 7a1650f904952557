#include "jaild/gateway/origins.h"

#include "jaild/gateway/tls.h"

#define MAX_IDLE 8

struct Origins {
    const Visit *visit;
    bool offers_http2;
    GPtrArray *connections;
    ProxyTerms proxy;
};

Origins *origins_new(const Visit *visit, bool offers_http2)
{
    return g_memdup2(
        &(Origins){visit, offers_http2,
                   .connections = g_ptr_array_new_with_free_func((GDestroyNotify)connection_free)},
        sizeof(Origins));
}

void origins_free(Origins *origins)
{
    g_ptr_array_unref(origins->connections);
    g_free(origins->proxy.authorization);
    g_free(origins);
}

static Stream *open_on_new_connection(Origins *origins, GError **error)
{
    Wire *wire = visit_dial(origins->visit, origins->offers_http2 ? 2 : 1, &origins->proxy, error);
    if (!wire)
        return NULL;
    Connection *connection = tls_speaks_http2(wire) ? http2_new(wire, false) : http1_new(wire, false);
    g_ptr_array_add(origins->connections, connection);
    return connection_open(connection);
}

static void address_to_proxy(const ProxyTerms *proxy, Head *request)
{
    g_autofree char *path = request->target;
    request->target = g_strconcat("http://", request->authority, path, NULL);
    if (proxy->authorization)
        head_set(request, "Proxy-Authorization", proxy->authorization);
}

Stream *origins_send(Origins *origins, Head *request, bool *is_reused, GError **error)
{
    Stream *stream = NULL;
    for (guint i = origins->connections->len; *is_reused && !stream && i-- > 0;)
        stream = connection_open(origins->connections->pdata[i]);
    *is_reused = stream != NULL;
    if (!stream && !(stream = open_on_new_connection(origins, error)))
        return NULL;
    if (origins->proxy.is_proxy)
        address_to_proxy(&origins->proxy, request);
    stream_send_head(stream, request);
    return stream;
}

bool origins_pump(Origins *origins)
{
    bool has_news = false;
    guint idle = 0;
    for (guint i = origins->connections->len; i-- > 0;) {
        Connection *connection = origins->connections->pdata[i];
        has_news |= connection_pump(connection);
        if (connection->in_use == 0 && (connection->is_spent || ++idle > MAX_IDLE))
            g_ptr_array_remove_index(origins->connections, i);
    }
    return has_news;
}

void origins_watch(const Origins *origins, GArray *watches)
{
    for (guint i = 0; i < origins->connections->len; i++) {
        struct pollfd watch = wire_watch(((Connection *)origins->connections->pdata[i])->wire);
        g_array_append_val(watches, watch);
    }
}
