#include "jaild/egress/destinations.h"

#include <poll.h>
#include <sys/socket.h>

static void destination_free(gpointer data)
{
    Destination *destination = data;
    g_free(destination->host);
    g_free(destination->rule);
    g_free(destination->method);
    g_free(destination->target);
    g_array_unref(destination->approved_once);
    g_array_unref(destination->sockets);
    g_free(destination);
}

GHashTable *destinations_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, destination_free);
}

static void close_socket(gpointer fd)
{
    fd_clear(fd);
}

Destination *destinations_ensure(GHashTable *destinations, const char *authority,
                                 const NetworkRequest *request)
{
    Destination *destination = g_hash_table_lookup(destinations, authority);
    if (destination)
        return destination;
    destination = g_new(Destination, 1);
    *destination = (Destination){g_strdup(request->host), request->port,
                                 .approved_once = g_array_new(FALSE, FALSE, sizeof(guint32)),
                                 .sockets = g_array_new(FALSE, FALSE, sizeof(int))};
    g_array_set_clear_func(destination->sockets, close_socket);
    g_hash_table_insert(destinations, g_strdup(authority), destination);
    return destination;
}

static void prune(gpointer authority, gpointer data, gpointer unused)
{
    GArray *sockets = ((Destination *)data)->sockets;
    for (guint i = sockets->len; i-- > 0;)
        if (poll(&(struct pollfd){g_array_index(sockets, int, i), 0, 0}, 1, 0) > 0)
            g_array_remove_index_fast(sockets, i);
}

void destinations_prune(GHashTable *destinations)
{
    g_hash_table_foreach(destinations, prune, NULL);
}

guint destination_cut(Destination *destination)
{
    prune(NULL, destination, NULL);
    for (guint i = 0; i < destination->sockets->len; i++) {
        int fd = g_array_index(destination->sockets, int, i);
        /* This drops what is buffered each way, and the gateway sees a cut, not an end. */
        if (connect(fd, &(struct sockaddr){.sa_family = AF_UNSPEC}, sizeof(struct sockaddr)) != 0)
            shutdown(fd, SHUT_RDWR);
    }
    return destination->sockets->len;
}
