#include "jaild/guard/content.h"

#include "jaild/guard/rewrite.h"

#include <sys/uio.h>

OpenFile *content_adopt(View *view, Node *node, int fd, int flags)
{
    OpenFile *file = g_new(OpenFile, 1);
    *file = (OpenFile){.node = node, .fd = fd, .writable = (flags & O_ACCMODE) != O_RDONLY};
    nodes_attach(view->nodes, file);
    return file;
}

void content_close(View *view, OpenFile *file)
{
    nodes_detach(view->nodes, file);
    close(file->fd);
    g_free(file->rewrite);
    g_free(file);
}

int content_open(View *view, Node *node, int flags, OpenFile **file)
{
    g_auto(Target) target = TARGET_INIT;
    int result = target_find(view, node, &target);
    if (result < 0)
        return result;
    /* The host has put another file in its place, and ESTALE makes the kernel look for that one. */
    if (target.borrowed)
        return -ESTALE;
    if (!S_ISREG(target.status.id.type))
        return -EPERM;

    bool rewrites = target.class == PATH_PROTECTED && (flags & O_TRUNC);
    bool changes = !rewrites && ((flags & O_ACCMODE) != O_RDONLY || (flags & O_TRUNC));
    if ((result = changes ? target_admit_change(view, &target) : target_admit_read(view, &target)) < 0)
        return result;

    g_autoptr(GMutexLocker) locker = changes ? g_mutex_locker_new(node_content_lock(node)) : NULL;
    bool empties = changes && (flags & O_TRUNC);
    gint64 before = empties ? quota_content_size(target.fd) : 0;
    int host_flags = changes ? flags & (O_ACCMODE | O_TRUNC) : O_RDONLY;
    /* O_NONBLOCK, so as not to wait for a lease that a host program holds. */
    int fd = open(store_descriptor_path(target.fd).text, host_flags | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    if (empties)
        quota_adjust(node_id(node)->store->quota, quota_content_size(fd) - before);
    *file = content_adopt(view, node, fd, host_flags);
    if (rewrites)
        (*file)->rewrite = g_new0(Rewrite, 1);
    return 0;
}

static Quota *quota_of(const OpenFile *file)
{
    return node_id(file->node)->store->quota;
}

/* Settles a change to a file that took `before` bytes, for which `reserved` more were set aside. */
static void settle(const OpenFile *file, gint64 before, gint64 reserved)
{
    quota_adjust(quota_of(file), quota_content_size(file->fd) - before - reserved);
}

int content_write(OpenFile *file, const char *untrusted_bytes, size_t length, off_t offset, bool append)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(node_content_lock(file->node));
    if (file->rewrite) {
        int verdict = rewrite_compare(file->rewrite, file->fd, untrusted_bytes, length, offset);
        return verdict < 0 ? verdict : (int)length;
    }
    gint64 reserved = quota_range_size(offset, length);
    int result = quota_reserve(quota_of(file), file->fd, reserved);
    /* Overwriting takes no room, so it goes on when there is none. */
    if (result == -ENOSPC && !append && lseek(file->fd, offset, SEEK_HOLE) - offset >= (off_t)length) {
        reserved = 0;
        result = quota_reserve(quota_of(file), file->fd, reserved);
    }
    if (result < 0)
        return result;
    gint64 before = quota_content_size(file->fd);
    struct iovec bytes = {(char *)untrusted_bytes, length};
    result = or_errno(pwritev2(file->fd, &bytes, 1, offset, append ? RWF_APPEND : 0));
    settle(file, before, reserved);
    return result;
}

int content_allocate(OpenFile *file, int mode, off_t offset, off_t length)
{
    if (mode & ~(FALLOC_FL_KEEP_SIZE | FALLOC_FL_PUNCH_HOLE | FALLOC_FL_ZERO_RANGE))
        return -EOPNOTSUPP;
    if (!file->writable)
        return -EPERM;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(node_content_lock(file->node));
    gint64 reserved = mode & FALLOC_FL_PUNCH_HOLE ? 0 : quota_range_size(offset, length);
    int result = reserved ? quota_reserve(quota_of(file), file->fd, reserved) : 0;
    if (result < 0)
        return result;
    gint64 before = quota_content_size(file->fd);
    result = or_errno(fallocate(file->fd, mode, offset, length));
    settle(file, before, reserved);
    return result;
}

int content_truncate(OpenFile *file, off_t size)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(node_content_lock(file->node));
    if (file->rewrite)
        return rewrite_truncate(file->rewrite, file->fd, size);
    gint64 before = quota_content_size(file->fd);
    int result = or_errno(ftruncate(file->fd, size));
    settle(file, before, 0);
    return result;
}

int content_flush(OpenFile *file)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(node_content_lock(file->node));
    return file->rewrite ? rewrite_check_complete(file->rewrite, file->fd) : 0;
}
