#include "jaild/journal/writer.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>

#include "common/files.h"
#include "jaild/guard/quota.h"

#define BLOCK 4096

struct JournalWriter {
    int log, content;
    gint64 limit;
    _Atomic gint64 used;
    GMutex lock;
    gint64 last_time;
};

JournalWriter *writer_open(const char *folder, gint64 limit, GError **error)
{
    autofd int top = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    autofd int log = top < 0 ? -1 : openat(top, JOURNAL_LOG, O_WRONLY | O_APPEND | O_CLOEXEC);
    autofd int content = log < 0 ? -1 : openat(top, JOURNAL_CONTENT, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (content < 0) {
        fail_errno(error, "cannot open the journal %s", folder);
        return NULL;
    }
    JournalWriter *writer = g_new0(JournalWriter, 1);
    writer->log = g_steal_fd(&log);
    writer->content = g_steal_fd(&content);
    writer->limit = limit;
    g_mutex_init(&writer->lock);
    return writer;
}

void writer_free(JournalWriter *writer)
{
    if (!writer)
        return;
    fd_clear(&writer->log);
    fd_clear(&writer->content);
    g_mutex_clear(&writer->lock);
    g_free(writer);
}

bool writer_is_full(JournalWriter *writer)
{
    return writer->used >= writer->limit;
}

int writer_append(JournalWriter *writer, const Record *record)
{
    if (record->kind == RECORD_BEFORE && writer_is_full(writer))
        return -EDQUOT;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&writer->lock);
    Record timed = *record;
    timed.time = writer->last_time = MAX(g_get_real_time(), writer->last_time);
    g_autofree char *line = record_format(&timed);
    int length = (int)strlen(line);
    int written = or_errno(write(writer->log, line, length));
    writer->used += MAX(written, 0);
    return written == length ? 0 : written < 0 ? written : -ENOSPC;
}

ContentName writer_name_content(void)
{
    guint64 number = 0;
    while (getrandom(&number, sizeof number, 0) != sizeof number)
        continue;
    ContentName name;
    g_snprintf(name.text, sizeof name.text, "%016" G_GINT64_MODIFIER "x", number);
    return name;
}

/* Its owner can write or delete a file that is closed to reading, so that must not stop a copy. */
static int open_to_read(int fd)
{
    DescriptorPath path = store_descriptor_path(fd);
    struct stat status;
    int opened = or_errno(open(path.text, O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    if (opened != -EACCES || fstat(fd, &status) < 0 || chmod(path.text, status.st_mode | S_IRUSR) < 0)
        return opened;
    opened = or_errno(open(path.text, O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    chmod(path.text, status.st_mode);
    return opened;
}

static int copy_within(JournalWriter *writer, int fd, const ContentName *name, gint64 limit)
{
    struct stat status;
    autofd int from = open_to_read(fd);
    if (from < 0 || fstat(from, &status) < 0)
        return from < 0 ? from : -errno;
    gint64 bytes = MIN(status.st_blocks * 512, status.st_size) + BLOCK;
    int result = atomic_fetch_add(&writer->used, bytes) > limit - bytes ? -EDQUOT : 0;
    if (result == 0 && writer->limit != JOURNAL_NO_LIMIT && !quota_host_has_room(writer->content, bytes))
        result = -ENOSPC;
    autofd int to =
        result < 0
            ? result
            : or_errno(openat(writer->content, name->text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    result = to < 0 ? to : files_clone(from, to) ? 0 : -errno;
    if (result < 0)
        writer->used -= bytes;
    if (result < 0 && to >= 0)
        unlinkat(writer->content, name->text, 0);
    return result;
}

int writer_copy(JournalWriter *writer, int fd, const ContentName *name)
{
    return copy_within(writer, fd, name, writer->limit);
}

int writer_link(JournalWriter *writer, int worktree, const char *path, guint64 inode, const ContentName *name)
{
    struct stat status;
    autofd int file = store_open_beneath(worktree, path, O_PATH);
    if (file < 0 || fstat(file, &status) < 0)
        return file < 0 ? file : -errno;
    if (!S_ISREG(status.st_mode) || status.st_ino != inode)
        return -ESTALE;
    return or_errno(
        linkat(AT_FDCWD, store_descriptor_path(file).text, writer->content, name->text, AT_SYMLINK_FOLLOW));
}

void writer_detach(JournalWriter *writer, const char *content)
{
    ContentName copy = writer_name_content();
    autofd int linked = store_open_beneath(writer->content, content, O_PATH);
    /* A record names these bytes, and an undo looks no further. Past the limit, no other change is made. */
    if (linked >= 0 && (copy_within(writer, linked, &copy, G_MAXINT64) < 0 ||
                        renameat(writer->content, copy.text, writer->content, content) < 0))
        unlinkat(writer->content, content, 0);
}

int writer_sync(JournalWriter *writer, const char *content)
{
    /* One that cannot be opened is a link, whose bytes were on the disk before. */
    autofd int file = content ? store_open_beneath(writer->content, content, O_RDONLY) : -1;
    if ((file >= 0 && fsync(file) < 0) || (content && fsync(writer->content) < 0))
        return -errno;
    return or_errno(fdatasync(writer->log));
}

bool writer_can_spare(JournalWriter *writer, gint64 bytes)
{
    return bytes <= writer->limit / 2 - writer->used;
}

void writer_charge(JournalWriter *writer, gint64 bytes)
{
    writer->used += bytes;
}
