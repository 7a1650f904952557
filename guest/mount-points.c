#include "guest/mount-points.h"

#include <linux/openat2.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/syscall.h>

static int bare_namespace = -1;

typedef struct {
    int from_folder;
    const char *from;
    int to_folder;
    const char *to; /* NULL: remove it */
    unsigned flags;
} Change;

/* A thread takes its namespace with it when it ends. */
static int in_thread(GThreadFunc work, gpointer data)
{
    GThread *thread = g_thread_try_new("mount-point", work, data, NULL);
    return thread ? GPOINTER_TO_INT(g_thread_join(thread)) : EAGAIN;
}

static gpointer make_namespace(gpointer data)
{
    bool made = unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
                (bare_namespace = open("/proc/thread-self/ns/mnt", O_RDONLY | O_CLOEXEC)) >= 0;
    return GINT_TO_POINTER(made ? 0 : errno);
}

bool mount_points_prepare(GError **error)
{
    errno = in_thread(make_namespace, NULL);
    return errno == 0 || fail_errno(error, "cannot make a mount namespace");
}

int mount_points_bind(const char *source, int folder, const char *name)
{
    autofd int tree = open_tree(AT_FDCWD, source, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
    return tree >= 0 && move_mount(tree, "", folder, name, MOVE_MOUNT_F_EMPTY_PATH) == 0 ? g_steal_fd(&tree)
                                                                                         : -1;
}

static gpointer carry_out(gpointer data)
{
    const Change *change = data;
    bool done = unshare(CLONE_FS) == 0 && setns(bare_namespace, CLONE_NEWNS) == 0 &&
                (change->to ? renameat2(change->from_folder, change->from, change->to_folder, change->to,
                                        change->flags)
                            : unlinkat(change->from_folder, change->from, AT_REMOVEDIR)) == 0;
    return GINT_TO_POINTER(done ? 0 : errno);
}

int mount_points_rename(int from_folder, const char *from, int to_folder, const char *to, unsigned flags)
{
    return in_thread(carry_out, &(Change){from_folder, from, to_folder, to, flags});
}

int mount_points_remove(int folder, const char *name)
{
    return in_thread(carry_out, &(Change){folder, name, -1, NULL, 0});
}

guint64 mount_points_id(int folder, const char *name)
{
    struct statx status;
    return statx(folder, name, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW | AT_STATX_DONT_SYNC, STATX_MNT_ID,
                 &status) == 0
               ? status.stx_mnt_id
               : 0;
}

int mount_points_open(const char *top, const char *path)
{
    autofd int start = open(top, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct open_how how = {.flags = O_PATH | O_DIRECTORY | O_CLOEXEC,
                           .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV};
    return (int)syscall(SYS_openat2, start, path, &how, sizeof how);
}
