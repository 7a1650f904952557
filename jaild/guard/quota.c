#include "jaild/guard/quota.h"

#define HOST_RESERVE ((gint64)256 << 20)
#define BEYOND_ANY_DISK (G_MAXINT64 / 4)
#define CREDIT_WAIT (200 * G_TIME_SPAN_MILLISECOND)

struct Quota {
    GMutex lock;
    GCond credited;
    gint64 limit;
    gint64 used; /* negative once the guest has freed more than it added */
    guint deleted_but_open;
};

Quota *quota_new(gint64 limit)
{
    Quota *quota = g_new0(Quota, 1);
    g_mutex_init(&quota->lock);
    g_cond_init(&quota->credited);
    quota->limit = MIN(limit, BEYOND_ANY_DISK);
    return quota;
}

void quota_free(Quota *quota)
{
    g_cond_clear(&quota->credited);
    g_mutex_clear(&quota->lock);
    g_free(quota);
}

static gint64 host_room(const struct statvfs *filesystem)
{
    /* A filesystem with no fixed size reports none. */
    if (filesystem->f_blocks == 0)
        return BEYOND_ANY_DISK;
    return (gint64)MIN(filesystem->f_bavail * filesystem->f_frsize, BEYOND_ANY_DISK) - HOST_RESERVE;
}

bool quota_host_has_room(int fd, gint64 bytes)
{
    struct statvfs filesystem;
    return fstatvfs(fd, &filesystem) == 0 && bytes <= host_room(&filesystem);
}

int quota_reserve(Quota *quota, int fd, gint64 bytes)
{
    if (bytes > 0 && !quota_host_has_room(fd, bytes))
        return -ENOSPC;

    /* Word that a deleted file is closed comes in the background, and the next write can overtake it. */
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&quota->lock);
    gint64 deadline = g_get_monotonic_time() + CREDIT_WAIT;
    while (bytes > quota->limit - quota->used)
        if (!quota->deleted_but_open || !g_cond_wait_until(&quota->credited, &quota->lock, deadline))
            return -ENOSPC;
    quota->used += bytes;
    return 0;
}

void quota_adjust(Quota *quota, gint64 bytes)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&quota->lock);
    quota->used += bytes;
}

gint64 quota_content_size(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? status.st_blocks * 512 : 0;
}

gint64 quota_range_size(off_t offset, guint64 length)
{
    gint64 from_block_start = offset % QUOTA_BLOCK + (gint64)MIN(length, BEYOND_ANY_DISK);
    return (from_block_start + QUOTA_BLOCK - 1) / QUOTA_BLOCK * QUOTA_BLOCK;
}

void quota_note_deleted(Quota *quota)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&quota->lock);
    quota->deleted_but_open++;
}

void quota_close_deleted(Quota *quota, int fd)
{
    gint64 freed = quota_content_size(fd);
    close(fd);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&quota->lock);
    quota->used -= freed;
    quota->deleted_but_open--;
    g_cond_broadcast(&quota->credited);
}

int quota_describe(Quota *quota, int fd, struct statvfs *description)
{
    if (fstatvfs(fd, description) < 0)
        return -errno;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&quota->lock);
    gint64 room = MIN(quota->limit - quota->used, host_room(description));
    description->f_bsize = description->f_frsize = QUOTA_BLOCK;
    description->f_bavail = description->f_bfree = MAX(room, 0) / QUOTA_BLOCK;
    description->f_blocks = description->f_bfree + MAX(quota->used, 0) / QUOTA_BLOCK;
    description->f_favail = description->f_ffree = description->f_bfree;
    description->f_files = description->f_blocks;
    return 0;
}
