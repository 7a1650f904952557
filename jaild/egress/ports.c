#include "jaild/egress/ports.h"

#include <glib-unix.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>

#include "common/loopback.h"

/* Past this the oldest is dropped: the guest is not answering. */
#define MAX_WAITING 128

typedef struct {
    Ports *ports;
    guint16 host_port, guest_port;
    int fd;
    guint watch;
} Listener;

struct Ports {
    Control *control;
    Egress *egress;
    GPtrArray *listeners;
    guint32 last_id;
    struct {
        guint32 id;
        int fd;
    } waiting[MAX_WAITING];
};

static void listener_free(gpointer data)
{
    Listener *listener = data;
    g_source_remove(listener->watch);
    close(listener->fd);
    g_free(listener);
}

Ports *ports_new(void)
{
    Ports *ports = g_new0(Ports, 1);
    ports->listeners = g_ptr_array_new_with_free_func(listener_free);
    for (size_t i = 0; i < MAX_WAITING; i++)
        ports->waiting[i].fd = -1;
    return ports;
}

void ports_free(Ports *ports)
{
    g_ptr_array_unref(ports->listeners);
    for (size_t i = 0; i < MAX_WAITING; i++)
        fd_clear(&ports->waiting[i].fd);
    g_free(ports);
}

bool ports_get(const Ports *ports, guint index, guint16 *host_port, guint16 *guest_port)
{
    if (index >= ports->listeners->len)
        return false;
    const Listener *listener = ports->listeners->pdata[index];
    *host_port = listener->host_port;
    *guest_port = listener->guest_port;
    return true;
}

void ports_connect(Ports *ports, Control *control, Egress *egress)
{
    ports->control = control;
    ports->egress = egress;
}

static gboolean on_client(int listening, GIOCondition condition, gpointer data)
{
    const Listener *listener = data;
    Ports *ports = listener->ports;
    int fd = accept4(listening, NULL, NULL, SOCK_CLOEXEC);
    if (fd < 0)
        return G_SOURCE_CONTINUE;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    guint32 id = ++ports->last_id;
    fd_clear(&ports->waiting[id % MAX_WAITING].fd);
    ports->waiting[id % MAX_WAITING].id = id;
    ports->waiting[id % MAX_WAITING].fd = fd;
    control_send(ports->control, "connect",
                 g_variant_new_parsed("{'id': <%u>, 'port': <%q>}", id, listener->guest_port));
    return G_SOURCE_CONTINUE;
}

void ports_take_stream(Ports *ports, guint32 id, int fd)
{
    int *client = &ports->waiting[id % MAX_WAITING].fd;
    if (ports->waiting[id % MAX_WAITING].id == id && *client >= 0) {
        egress_join(ports->egress, *client, fd);
        fd_clear(client);
    }
}

static bool add_listener(Ports *ports, int family, guint16 host_port, guint16 guest_port)
{
    int fd = loopback_listen(family, host_port);
    if (fd < 0)
        return false;
    Listener *listener = g_memdup2(&(Listener){ports, host_port, guest_port, .fd = fd}, sizeof(Listener));
    listener->watch = g_unix_fd_add(fd, G_IO_IN, on_client, listener);
    g_ptr_array_add(ports->listeners, listener);
    return true;
}

bool ports_publish(Ports *ports, const char *mapping, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(mapping, ":", 2);
    guint64 host_port = 0;
    guint64 guest_port = 0;
    if (!parts[0] || !g_ascii_string_to_unsigned(parts[0], 10, 1, G_MAXUINT16, &host_port, NULL) ||
        !g_ascii_string_to_unsigned(parts[1] ? parts[1] : parts[0], 10, 1, G_MAXUINT16, &guest_port, NULL))
        return fail(error, "-p: \"%s\" is not PORT or HOSTPORT:PORT, with numbers from 1 to 65535", mapping);
    for (guint i = 0; i < ports->listeners->len; i++) {
        const Listener *listener = ports->listeners->pdata[i];
        if (listener->host_port == host_port && listener->guest_port == guest_port)
            return true;
    }
    if (!add_listener(ports, AF_INET, (guint16)host_port, (guint16)guest_port))
        return fail_errno(error,
                          "-p %s: cannot listen on 127.0.0.1:%s (choose another with -p HOSTPORT:PORT)",
                          mapping, parts[0]);
    add_listener(ports, AF_INET6, (guint16)host_port, (guint16)guest_port); /* where the host has IPv6 */
    return true;
}
