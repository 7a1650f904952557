#include "jaild/guard/attributes.h"

#include "jaild/guard/content.h"
#include "jaild/guard/move-check.h"

#define OWNER_CAN_LIST (S_IRUSR | S_IXUSR)

mode_t attributes_safe_mode(mode_t type, mode_t mode)
{
    return mode & (ACCESSPERMS | S_ISVTX | (S_ISDIR(type) ? S_ISGID : 0));
}

struct stat attributes_shown(const Node *node, const FileStatus *status)
{
    struct stat shown = status->stat;
    shown.st_ino = node ? node_number(node) : 1;
    shown.st_mode = status->id.type | attributes_safe_mode(status->id.type, shown.st_mode);
    shown.st_uid = getuid();
    shown.st_gid = getgid();
    return shown;
}

int attributes_get(View *view, const Node *node, struct stat *shown)
{
    g_auto(Target) target = TARGET_INIT;
    int result = node ? target_find(view, node, &target) : 0;
    if (!node)
        target.status =
            (FileStatus){.id.type = S_IFDIR, .stat = {.st_mode = 0555, .st_nlink = 2 + view->tops->len}};
    if (result == 0)
        *shown = attributes_shown(node, &target.status);
    return result;
}

static int set_size(View *view, Node *node, OpenFile *file, off_t size)
{
    if (file && (file->writable || file->rewrite))
        return content_truncate(file, size);
    OpenFile *opened = NULL;
    int result = content_open(view, node, O_WRONLY, &opened);
    if (result < 0)
        return result;
    result = content_truncate(opened, size);
    content_close(view, opened);
    return result;
}

static int set_mode(View *view, const Target *target, mode_t untrusted_mode)
{
    mode_t type = target->status.id.type;
    mode_t mode = attributes_safe_mode(type, untrusted_mode);
    int result = target_admit_change(view, target);
    if (result == -EPERM && mode == attributes_safe_mode(type, target->status.stat.st_mode))
        return 0;
    if (result == 0 && S_ISLNK(type))
        result = -EOPNOTSUPP;
    if (result == 0 && S_ISDIR(type) && (mode & OWNER_CAN_LIST) != OWNER_CAN_LIST)
        result = move_check_closing(view, target);
    return result < 0 ? result : or_errno(chmod(store_descriptor_path(target->fd).text, mode));
}

static int set_times(View *view, const Target *target, const struct timespec times[2])
{
    int result = target_admit_change(view, target);
    return result < 0 ? result
                      : or_errno(utimensat(AT_FDCWD, store_descriptor_path(target->fd).text, times, 0));
}

int attributes_set(View *view, Node *node, OpenFile *file, const AttributeChange *untrusted_change)
{
    const AttributeChange *change = untrusted_change;
    if (!node || node_id(node)->store->read_only)
        return -EROFS;
    if (change->sets_owner && (change->user != getuid() || change->group != getgid()))
        return -EPERM;
    g_auto(Target) target = TARGET_INIT;
    int result = target_find(view, node, &target);
    if (result == 0 && change->sets_mode)
        result = set_mode(view, &target, change->mode);
    if (result == 0 && change->sets_size)
        result = set_size(view, node, file, change->size);
    bool sets_times = change->times[0].tv_nsec != UTIME_OMIT || change->times[1].tv_nsec != UTIME_OMIT;
    if (result == 0 && sets_times && !(change->sets_size && file && file->rewrite))
        result = set_times(view, &target, change->times);
    return result;
}
