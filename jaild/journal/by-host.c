#include "jaild/journal/by-host.h"

FileState file_state_of(const FileStatus *status)
{
    const struct stat *stat = &status->stat;
    /* A time past the year 2262 wraps, and still tells a change. */
    guint64 modified = (guint64)stat->st_mtim.tv_sec * 1000000000 + (guint64)stat->st_mtim.tv_nsec;
    return (FileState){stat->st_mode, status->id.inode, status->id.birth, stat->st_size, (gint64)modified};
}

/* Returns the file, or ENOENT with a record that says so. */
static int describe(const Store *worktree, const char *path, Record *record)
{
    record->path = g_strdup(path);
    autofd int fd = store_open_beneath(worktree->fd, path, O_PATH);
    if (fd < 0)
        return store_is_absent(fd) ? -ENOENT : fd;
    FileStatus status;
    int result = store_status(worktree, fd, "", &status);
    if (result < 0)
        return result;
    record->state = file_state_of(&status);
    record->target = S_ISLNK(status.id.type) ? store_read_link(fd, "") : NULL;
    return g_steal_fd(&fd);
}

int by_host_describe(const Store *worktree, const char *path, Record *record)
{
    autofd int fd = describe(worktree, path, record);
    return fd == -ENOENT ? 0 : MIN(fd, 0);
}

int by_host_note_before(JournalWriter *writer, const Store *worktree, const char *path, RecordFlags flags,
                        bool keeps_content)
{
    g_auto(Record) record = {RECORD_BEFORE, .flags = flags};
    autofd int fd = describe(worktree, path, &record);
    int result = fd == -ENOENT ? 0 : MIN(fd, 0);
    if (result == 0 && keeps_content && S_ISREG(record.state.mode)) {
        ContentName name = writer_name_content();
        result = writer_copy(writer, fd, &name);
        record.content = g_strdup(name.text);
    }
    if (result == 0)
        result = writer_append(writer, &record);
    return result == 0 && record.content && (flags & RECORD_ONLY_COPY) ? writer_sync(writer, record.content)
                                                                       : result;
}

int by_host_note_after(JournalWriter *writer, const Store *worktree, const char *path, RecordFlags flags)
{
    g_auto(Record) record = {RECORD_AFTER, .flags = flags};
    int result = by_host_describe(worktree, path, &record);
    return result < 0 ? result : writer_append(writer, &record);
}
