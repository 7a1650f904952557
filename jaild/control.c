#include "jaild/control.h"

#include <glib-unix.h>

#define UNSENT_LIMIT ((size_t)8 << 20)

struct Control {
    int fd;
    guint watch;
    GString *unsent;
};

Control *control_new(void)
{
    return g_memdup2(&(Control){-1, 0, g_string_new(NULL)}, sizeof(Control));
}

void control_free(Control *control)
{
    g_clear_handle_id(&control->watch, g_source_remove);
    fd_clear(&control->fd);
    g_string_free(control->unsent, TRUE);
    g_free(control);
}

static gboolean on_writable(int fd, GIOCondition condition, gpointer data)
{
    Control *control = data;
    ssize_t done = write(fd, control->unsent->str, control->unsent->len);
    if (done >= 0 || errno != EAGAIN)
        g_string_erase(control->unsent, 0, done);
    if (control->unsent->len > 0)
        return G_SOURCE_CONTINUE;
    control->watch = 0;
    return G_SOURCE_REMOVE;
}

static void send_soon(Control *control)
{
    if (control->fd >= 0 && !control->watch)
        control->watch = g_unix_fd_add(control->fd, G_IO_OUT, on_writable, control);
}

void control_connect(Control *control, int fd)
{
    if (control->fd >= 0) {
        close(fd);
        return;
    }
    control->fd = fd;
    g_unix_set_fd_nonblocking(fd, TRUE, NULL);
    send_soon(control);
}

void control_send(Control *control, const char *verb, GVariant *arguments)
{
    g_autoptr(GVariant) message = g_variant_ref_sink(g_variant_new("(s@a{sv})", verb, arguments));
    if (control->unsent->len > UNSENT_LIMIT)
        return;
    g_string_append_c(g_variant_print_string(message, control->unsent, TRUE), '\n');
    send_soon(control);
}
