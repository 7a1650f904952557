#include "jaild/gateway/held-body.h"

#include <sys/statvfs.h>

#include "common/io.h"
#include "jaild/gateway/call.h"

#define HOST_RESERVE ((guint64)256 << 20)

struct HeldBody {
    int fd; /* -1 while it is empty */
    gssize length;
};

static gssize held_by_all;

static bool check_length(gint64 length, GError **error)
{
    return length <= HELD_BODY_MAX ||
           fail(error,
                "refused: a request that needs approval is held whole, and this one's body passes the limit "
                "of 256 MiB. Send it in parts.");
}

HeldBody *held_body_new(gint64 stated_length, GError **error)
{
    return check_length(stated_length, error) ? g_memdup2(&(HeldBody){-1, 0}, sizeof(HeldBody)) : NULL;
}

void held_body_free(HeldBody *body)
{
    g_atomic_pointer_add(&held_by_all, -body->length);
    fd_clear(&body->fd);
    g_free(body);
}

static int open_nameless(void)
{
    char path[] = GATEWAY_SPOOL "/body.XXXXXX"; /* not every filesystem has O_TMPFILE */
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd >= 0)
        unlink(path);
    return fd;
}

static bool host_has_room(int fd)
{
    struct statvfs status;
    errno = ENOSPC;
    return fstatvfs(fd, &status) == 0 && (guint64)status.f_bavail * status.f_frsize > HOST_RESERVE;
}

bool held_body_append(HeldBody *body, const guint8 *bytes, size_t length, GError **error)
{
    if (length == 0)
        return true;
    body->length += (gssize)length;
    if (g_atomic_pointer_add(&held_by_all, (gssize)length) + (gssize)length > HELD_BODIES_MAX)
        return fail(
            error,
            "refused: this jail's held requests pass the limit of 1 GiB together. Send fewer at once.");
    if (!check_length(body->length, error))
        return false;
    if (body->fd < 0)
        body->fd = open_nameless();
    return (body->fd >= 0 && (body->length < 1 << 20 || host_has_room(body->fd)) &&
            io_write_all(body->fd, bytes, length)) ||
           fail_errno(error, "refused: the host cannot hold the request's body");
}

GBytes *held_body_freeze(HeldBody *body, GError **error)
{
    if (body->fd < 0)
        return g_bytes_new_static("", 0);
    g_autoptr(GMappedFile) mapping = g_mapped_file_new_from_fd(body->fd, FALSE, error);
    return mapping ? g_mapped_file_get_bytes(mapping) : NULL;
}
