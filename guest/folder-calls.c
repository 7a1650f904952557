#include "guest/folder-calls.h"

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>

/* From Linux 6.6: the caller's CPU goes straight to us and back. */
#ifndef SECCOMP_IOCTL_NOTIF_SET_FLAGS
#define SECCOMP_IOCTL_NOTIF_SET_FLAGS SECCOMP_IOW(4, __u64)
#define SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP 1UL
#endif

#define PAGE_BYTES 4096
#define NONE (-1)

/* Which argument is which. */
typedef struct {
    int number;
    FolderCallKind kind;
    struct {
        int folder, path;
    } paths[2];
    int flags;
} Shape;

static const Shape shapes[] = {
    {SYS_mkdir, FOLDER_CALL_MAKE, {{NONE, 0}, {NONE, NONE}}, 1},
    {SYS_mkdirat, FOLDER_CALL_MAKE, {{0, 1}, {NONE, NONE}}, 2},
    {SYS_rmdir, FOLDER_CALL_REMOVE, {{NONE, 0}, {NONE, NONE}}, NONE},
    {SYS_unlinkat, FOLDER_CALL_REMOVE, {{0, 1}, {NONE, NONE}}, NONE},
    {SYS_rename, FOLDER_CALL_RENAME, {{NONE, 0}, {NONE, 1}}, NONE},
    {SYS_renameat, FOLDER_CALL_RENAME, {{0, 1}, {2, 3}}, NONE},
    {SYS_renameat2, FOLDER_CALL_RENAME, {{0, 1}, {2, 3}}, 4},
};

typedef struct {
    struct seccomp_notif notice;
    const Shape *shape;
    char paths[2][PATH_MAX]; /* with no slash at the end */
} Request;

static FolderCallHandler handler;
static int listener = -1;

static void answer(const Request *request, int result)
{
    struct seccomp_notif_resp response = {.id = request->notice.id};
    if (result == FOLDER_CALL_PASS)
        response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
    else
        response.error = -result;
    ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

/* A page at a time, as the next may not be mapped. */
static bool read_path(pid_t pid, guint64 address, char *path)
{
    for (size_t done = 0; done < PATH_MAX;) {
        size_t size = MIN(PATH_MAX - done, PAGE_BYTES - (address + done) % PAGE_BYTES);
        if (process_vm_readv(pid, &(struct iovec){path + done, size}, 1,
                             &(struct iovec){GSIZE_TO_POINTER(address + done), size}, 1, 0) != (ssize_t)size)
            return false;
        if (memchr(path + done, '\0', size))
            return true;
        done += size;
    }
    return false;
}

static char *last_name(char *path)
{
    char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static bool read_request(Request *request)
{
    request->shape = shapes;
    while (request->shape->number != request->notice.data.nr)
        request->shape++;
    bool is_of_interest = false;
    for (size_t i = 0; i < G_N_ELEMENTS(request->paths) && request->shape->paths[i].path != NONE; i++) {
        char *path = request->paths[i];
        if (!read_path((pid_t)request->notice.pid, request->notice.data.args[request->shape->paths[i].path],
                       path))
            return false;
        for (size_t length = strlen(path); length > 0 && path[length - 1] == '/';)
            path[--length] = '\0';
        const char *name = last_name(path);
        if (!*name || g_str_equal(name, ".") || g_str_equal(name, ".."))
            return false;
        is_of_interest |= handler.is_of_interest(name);
    }
    /* A call of our own may be made with a lock that the handler needs. */
    return is_of_interest && tgkill(getpid(), (pid_t)request->notice.pid, 0) != 0;
}

static bool find_spot(Request *request, size_t index, Spot *spot)
{
    char *path = request->paths[index];
    int argument = request->shape->paths[index].folder;
    int from = argument == NONE ? AT_FDCWD : (int)request->notice.data.args[argument];
    g_autofree char *start = *path == '/'       ? g_strdup("root")
                             : from == AT_FDCWD ? g_strdup("cwd")
                                                : g_strdup_printf("fd/%d", from);
    spot->name = last_name(path);
    g_autofree char *parent =
        g_strdup_printf("/proc/%u/%s/%.*s", request->notice.pid, start, (int)(spot->name - path), path);
    spot->folder = open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return spot->folder >= 0;
}

static unsigned read_mask(guint32 pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%u/status", pid);
    g_autofree char *status = NULL;
    const char *line = g_file_get_contents(path, &status, NULL, NULL) ? strstr(status, "\nUmask:") : NULL;
    return line ? (unsigned)g_ascii_strtoull(line + strlen("\nUmask:"), NULL, 8) : 022;
}

static gpointer serve(gpointer data)
{
    g_autofree Request *request = data;
    const Shape *shape = request->shape;
    FolderCall call = {shape->kind,
                       {-1, NULL},
                       {-1, NULL},
                       shape->flags == NONE ? 0 : (unsigned)request->notice.data.args[shape->flags]};
    if (call.kind == FOLDER_CALL_MAKE)
        call.flags &= (ACCESSPERMS | S_ISVTX) & ~read_mask(request->notice.pid);
    /* If the caller has died, its id may be another's by now. */
    bool is_found = find_spot(request, 0, &call.spot) &&
                    (call.kind != FOLDER_CALL_RENAME || find_spot(request, 1, &call.to)) &&
                    ioctl(listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &request->notice.id) == 0;
    answer(request, is_found ? handler.carry_out(&call) : FOLDER_CALL_PASS);
    fd_clear(&call.spot.folder);
    fd_clear(&call.to.folder);
    return NULL;
}

static gpointer receive(gpointer installed)
{
    g_async_queue_pop(installed);
    g_async_queue_unref(installed);
    while (listener >= 0) {
        Request request;
        request.notice = (struct seccomp_notif){0};
        if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &request.notice) != 0)
            continue;
        /* It may wait for long, in a folder that a prompt holds. */
        g_autofree Request *copy = read_request(&request) ? g_memdup2(&request, sizeof request) : NULL;
        g_autoptr(GThread) thread = copy ? g_thread_try_new("folder-call", serve, copy, NULL) : NULL;
        if (thread)
            copy = NULL;
        else
            answer(&request, FOLDER_CALL_PASS);
    }
    return NULL;
}

static void add(GArray *program, guint16 code, guint32 value, guint8 if_true, guint8 if_false)
{
    g_array_append_val(program, ((struct sock_filter){code, if_true, if_false, value}));
}

static int install_filter(void)
{
    g_autoptr(GArray) program = g_array_new(FALSE, FALSE, sizeof(struct sock_filter));
    add(program, BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch), 0, 0);
    add(program, BPF_JMP | BPF_JEQ | BPF_K, AUDIT_ARCH_X86_64, 1, 0);
    add(program, BPF_RET | BPF_K, SECCOMP_RET_ALLOW, 0, 0);
    add(program, BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr), 0, 0);
    for (size_t i = 0; i < G_N_ELEMENTS(shapes); i++) {
        bool needs_flag = shapes[i].number == SYS_unlinkat;
        add(program, BPF_JMP | BPF_JEQ | BPF_K, (guint32)shapes[i].number, 0, needs_flag ? 4 : 1);
        if (needs_flag) {
            add(program, BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2]), 0, 0);
            add(program, BPF_JMP | BPF_JSET | BPF_K, AT_REMOVEDIR, 1, 0);
            add(program, BPF_RET | BPF_K, SECCOMP_RET_ALLOW, 0, 0);
        }
        add(program, BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF, 0, 0);
    }
    add(program, BPF_RET | BPF_K, SECCOMP_RET_ALLOW, 0, 0);

    struct sock_fprog filter = {(unsigned short)program->len, &g_array_index(program, struct sock_filter, 0)};
    unsigned long flags = SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    /* From Linux 5.19: a signal does not interrupt a call that we have begun to carry out. */
    long fd = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV,
                      &filter);
    return (int)(fd >= 0 ? fd : syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &filter));
}

bool folder_calls_intercept(const FolderCallHandler *given, GError **error)
{
    handler = *given;
    /* Started first, so that it and its threads have no filter. */
    g_autoptr(GAsyncQueue) installed = g_async_queue_new();
    g_thread_unref(g_thread_new("folder-calls", receive, g_async_queue_ref(installed)));
    listener = install_filter();
    bool is_installed = listener >= 0 || fail_errno(error, "cannot install a seccomp filter");
    ioctl(listener, SECCOMP_IOCTL_NOTIF_SET_FLAGS, SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP);
    g_async_queue_push(installed, &listener);
    return is_installed;
}
