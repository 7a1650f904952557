#include "jaild/http/wire.h"

#include <glib-unix.h>
#include <sys/socket.h>

Wire *wire_new(int fd)
{
    g_unix_set_fd_nonblocking(fd, TRUE, NULL);
    return g_memdup2(&(Wire){fd, .input = g_byte_array_new(), .unsent = g_byte_array_new()}, sizeof(Wire));
}

void wire_free(Wire *wire)
{
    g_clear_pointer(&wire->tls, gnutls_deinit);
    g_clear_pointer(&wire->own_credentials, gnutls_certificate_free_credentials);
    shutdown(wire->fd, SHUT_RDWR); /* the daemon holds a copy */
    close(wire->fd);
    g_byte_array_unref(wire->input);
    g_byte_array_unref(wire->unsent);
    g_free(wire);
}

static ssize_t push(gnutls_transport_ptr_t data, const void *bytes, size_t length)
{
    Wire *wire = data;
    if (!wire->is_deaf && !wire->is_finished)
        g_byte_array_append(wire->unsent, bytes, (guint)length);
    return (ssize_t)length;
}

static ssize_t pull(gnutls_transport_ptr_t data, void *buffer, size_t size)
{
    return TEMP_FAILURE_RETRY(recv(((Wire *)data)->fd, buffer, size, 0));
}

static bool wait_until(const Wire *wire, gint64 deadline)
{
    gint64 left = (deadline - g_get_monotonic_time()) / G_TIME_SPAN_MILLISECOND;
    struct pollfd watch = wire_watch(wire);
    return left > 0 && poll(&watch, 1, (int)left) != 0;
}

int wire_start_tls(Wire *wire, gnutls_session_t session, int timeout_seconds)
{
    wire->tls = session;
    gnutls_transport_set_ptr(session, wire);
    gnutls_transport_set_push_function(session, push);
    gnutls_transport_set_pull_function(session, pull);
    gnutls_handshake_set_timeout(session, 0);
    gint64 deadline = g_get_monotonic_time() + timeout_seconds * G_TIME_SPAN_SECOND;
    for (;;) {
        int result = gnutls_handshake(session);
        if (gnutls_error_is_fatal(result) && result < 0)
            gnutls_alert_send_appropriate(session, result);
        wire_flush(wire);
        if (result == 0 || gnutls_error_is_fatal(result))
            return result;
        if (result == GNUTLS_E_AGAIN ? !wait_until(wire, deadline) : g_get_monotonic_time() > deadline)
            return GNUTLS_E_TIMEDOUT;
    }
}

/* As recv(). */
static ssize_t receive(Wire *wire, void *buffer, size_t size)
{
    if (!wire->tls)
        return pull(wire, buffer, size);
    ssize_t length = gnutls_record_recv(wire->tls, buffer, size);
    /* Many servers close without saying so in TLS. HTTP's own framing shows a cut. */
    if (length >= 0 || length == GNUTLS_E_PREMATURE_TERMINATION)
        return MAX(length, 0);
    errno = gnutls_error_is_fatal((int)length) || length == GNUTLS_E_REHANDSHAKE ? EPROTO : EAGAIN;
    return -1;
}

bool wire_fill(Wire *wire)
{
    bool has_news = false;
    while (!wire->has_ended && wire->input->len < WIRE_BLOCK) {
        guint8 bytes[WIRE_BLOCK];
        ssize_t length = receive(wire, bytes, sizeof bytes);
        if (length < 0 && errno == EAGAIN)
            break;
        has_news = true;
        wire->has_ended = length <= 0;
        wire->was_cut = length < 0;
        g_byte_array_append(wire->input, bytes, (guint)MAX(length, 0));
    }
    return has_news;
}

bool wire_flush(Wire *wire)
{
    bool has_news = false;
    if (wire->unsent->len > 0) {
        ssize_t done =
            TEMP_FAILURE_RETRY(send(wire->fd, wire->unsent->data, wire->unsent->len, MSG_NOSIGNAL));
        wire->is_deaf = done < 0 && errno != EAGAIN;
        has_news = done > 0 || wire->is_deaf;
        if (has_news)
            g_byte_array_remove_range(wire->unsent, 0, wire->is_deaf ? wire->unsent->len : (guint)done);
    }
    if (wire->is_finishing && !wire->is_finished && wire->unsent->len == 0) {
        shutdown(wire->fd, SHUT_WR);
        has_news = wire->is_finished = true;
    }
    return has_news;
}

bool wire_await_input(Wire *wire, int timeout_ms)
{
    gint64 deadline = g_get_monotonic_time() + timeout_ms * G_TIME_SPAN_MILLISECOND;
    do {
        wire_flush(wire);
        wire_fill(wire);
    } while (wire->input->len == 0 && !wire->has_ended && wait_until(wire, deadline));
    return wire->input->len > 0 || wire->has_ended;
}

size_t wire_room(const Wire *wire)
{
    return wire->unsent->len < WIRE_BLOCK ? WIRE_BLOCK : 0;
}

void wire_write(Wire *wire, const void *bytes, size_t length)
{
    for (size_t done = 0; done < length && !wire->is_finishing && !wire->is_deaf;) {
        const char *rest = (const char *)bytes + done;
        ssize_t taken =
            wire->tls ? gnutls_record_send(wire->tls, rest, length - done) : push(wire, rest, length);
        wire->is_deaf = taken <= 0;
        done += (size_t)taken;
    }
}

void wire_finish(Wire *wire)
{
    if (wire->tls && !wire->is_finishing)
        gnutls_bye(wire->tls, GNUTLS_SHUT_WR);
    wire->is_finishing = true;
}

void wire_linger(Wire *wire, int timeout_seconds)
{
    wire_finish(wire);
    gint64 deadline = g_get_monotonic_time() + timeout_seconds * G_TIME_SPAN_SECOND;
    do {
        /* A slow reader is still owed the end of its response. */
        if (wire_flush(wire))
            deadline = g_get_monotonic_time() + timeout_seconds * G_TIME_SPAN_SECOND;
        g_byte_array_set_size(wire->input, 0);
        wire_fill(wire);
        g_byte_array_set_size(wire->input, 0);
    } while (!wire->is_deaf && !(wire->is_finished && wire->has_ended) &&
             wait_until(wire, wire->is_finished ? deadline : deadline + G_TIME_SPAN_HOUR));
}

struct pollfd wire_watch(const Wire *wire)
{
    short events = (short)((!wire->has_ended && wire->input->len < WIRE_BLOCK ? POLLIN : 0) |
                           (wire->unsent->len > 0 ? POLLOUT : 0));
    return (struct pollfd){events ? wire->fd : -1, events, 0};
}
