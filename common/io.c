#include "common/io.h"

#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>

static bool wait_and_retry(int fd, short event)
{
    struct pollfd watch = {.fd = fd, .events = event};
    return errno == EINTR || (errno == EAGAIN && TEMP_FAILURE_RETRY(poll(&watch, 1, -1)) > 0);
}

bool io_write_all(int fd, const void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t written = write(fd, (const char *)bytes + done, length - done);
        if (written >= 0)
            done += (size_t)written;
        else if (!wait_and_retry(fd, POLLOUT))
            return false;
    }
    return true;
}

ssize_t io_read(int fd, void *buffer, size_t size)
{
    ssize_t length = 0;
    do
        length = read(fd, buffer, size);
    while (length < 0 && wait_and_retry(fd, POLLIN));
    return length;
}

bool io_printf(int fd, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return io_write_all(fd, text, strlen(text));
}

char *io_read_line(int fd, size_t limit)
{
    g_autoptr(GString) line = g_string_new(NULL);
    for (;;) {
        char chunk[256];
        ssize_t length = TEMP_FAILURE_RETRY(recv(fd, chunk, sizeof chunk, MSG_PEEK));
        if (length <= 0)
            return NULL;
        const char *end = memchr(chunk, '\n', (size_t)length);
        size_t text_length = end ? (size_t)(end - chunk) : (size_t)length;
        if (io_read(fd, chunk, text_length + (end != NULL)) <= 0 || memchr(chunk, '\0', text_length) ||
            line->len + text_length > limit)
            return NULL;
        g_string_append_len(line, chunk, (gssize)text_length);
        if (end)
            return g_string_free(g_steal_pointer(&line), FALSE);
    }
}

bool io_copy(int from, int to, guint64 limit)
{
    char buffer[64 * 1024];
    for (guint64 total = 0;;) {
        ssize_t length = io_read(from, buffer, sizeof buffer);
        if (length <= 0)
            return length == 0;
        total += (guint64)length;
        if (total > limit) {
            errno = EFBIG;
            return false;
        }
        if (!io_write_all(to, buffer, (size_t)length))
            return false;
    }
}

int io_open_bytes(const void *bytes, size_t length)
{
    autofd int fd = memfd_create("input", MFD_CLOEXEC);
    return fd >= 0 && io_write_all(fd, bytes, length) && lseek(fd, 0, SEEK_SET) == 0 ? g_steal_fd(&fd) : -1;
}
