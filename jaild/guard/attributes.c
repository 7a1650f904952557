#include "jaild/guard/attributes.h"

#include "common/channel.h"
#include "jaild/guard/content.h"
#include "jaild/guard/copy.h"
#include "jaild/guard/journalling.h"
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
    g_autoptr(NamesLock) lock = view_follow_names(view);
    g_auto(Target) target = TARGET_INIT;
    int result = node ? target_find(view, node, &target) : 0;
    if (!node)
        target.status =
            (FileStatus){.id.type = S_IFDIR, .stat = {.st_mode = 0555, .st_nlink = 2 + view->tops->len}};
    if (node && !target.path && !target.borrowed)
        target.status.stat.st_nlink = 0;
    if (result == 0)
        *shown = attributes_shown(node, &target.status);
    return result;
}

static int set_size(View *view, Node *node, OpenFile *file, off_t size)
{
    if (file && file->writable)
        return content_truncate(view, file, size);
    OpenFile *opened = NULL;
    int result = content_open(view, node, O_WRONLY, &opened);
    if (result < 0)
        return result;
    result = content_truncate(view, opened, size);
    content_close(view, opened);
    return result;
}

static bool has_mode(const Target *target, mode_t untrusted_mode)
{
    mode_t type = target->status.id.type;
    return attributes_safe_mode(type, untrusted_mode) ==
           attributes_safe_mode(type, target->status.stat.st_mode);
}

static int set_mode(View *view, const Target *target, mode_t untrusted_mode)
{
    mode_t type = target->status.id.type;
    mode_t mode = attributes_safe_mode(type, untrusted_mode);
    int result = S_ISLNK(type) ? -EOPNOTSUPP : 0;
    if (S_ISDIR(type) && (mode & OWNER_CAN_LIST) != OWNER_CAN_LIST)
        result = move_check_closing(view, target);
    return result < 0 ? result : or_errno(chmod(store_descriptor_path(target->fd).text, mode));
}

static int set_on_target(View *view, Node *node, const AttributeChange *change, bool *needs_copy)
{
    g_auto(Target) target = TARGET_INIT;
    int result = target_find(view, node, &target);
    bool is_hosts = target.class == PATH_PROTECTED && target.status.id.store == view->worktree;
    bool sets_mode = change->sets_mode && !has_mode(&target, change->mode);
    /* Unpacking tools fail if they cannot set times, and those of a protected file are nothing to ask about.
     */
    bool sets_times =
        !is_hosts && (change->times[0].tv_nsec != UTIME_OMIT || change->times[1].tv_nsec != UTIME_OMIT);
    if (result < 0 || (!sets_mode && !sets_times))
        return result;
    *needs_copy = target_needs_copy(view, &target);
    if ((result = target_admit_change(view, &target)) < 0)
        return result;
    if (target.borrowed && target.status.stat.st_nlink > 0 && target.status.id.store == view->worktree)
        return -ESTALE;

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(node_content_lock(node));
    Noted noted;
    result = journalling_before(view, target.status.id.store, target.path, INTENT_ATTRIBUTES, &noted);
    if (result == 0 && sets_mode)
        result = set_mode(view, &target, change->mode);
    if (result == 0 && sets_times)
        result = or_errno(utimensat(AT_FDCWD, store_descriptor_path(target.fd).text, change->times, 0));
    return journalling_after(view, &noted, result);
}

static bool is_now(struct timespec time)
{
    return time.tv_nsec == UTIME_OMIT || time.tv_nsec == UTIME_NOW;
}

static bool is_echo(const AttributeChange *change)
{
    return !change->sets_mode && !change->sets_size && change->times[0].tv_nsec == UTIME_OMIT &&
           change->times[1].tv_sec == CHANNEL_ECHO_TIME.tv_sec &&
           change->times[1].tv_nsec == CHANNEL_ECHO_TIME.tv_nsec;
}

int attributes_set(View *view, Node *node, OpenFile *file, const AttributeChange *untrusted_change)
{
    const AttributeChange *change = untrusted_change;
    if (!node || node_id(node)->store->read_only)
        return -EROFS;
    if (change->sets_owner && (change->user != getuid() || change->group != getgid()))
        return -EPERM;
    if (is_echo(change))
        return 0;
    int result = change->sets_size ? set_size(view, node, file, change->size) : 0;
    if (result < 0 ||
        (change->sets_size && !change->sets_mode && is_now(change->times[0]) && is_now(change->times[1])))
        return result;
    g_autoptr(NamesLock) lock = view_follow_names(view);
    bool needs_copy = false;
    result = set_on_target(view, node, change, &needs_copy);
    if (needs_copy && (result = copy_up_while_following(view, node)) == 0)
        result = set_on_target(view, node, change, &needs_copy);
    return result;
}
