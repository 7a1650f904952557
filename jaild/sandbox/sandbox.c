#include "jaild/sandbox/sandbox.h"

#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "common/channel.h"
#include "common/host-tools.h"

struct Sandbox {
    GPtrArray *arguments;
};

void sandbox_add_options(Sandbox *sandbox, ...)
{
    va_list options;
    va_start(options, sandbox);
    for (const char *option; (option = va_arg(options, const char *));)
        g_ptr_array_add(sandbox->arguments, g_strdup(option));
    va_end(options);
}

void sandbox_bind(Sandbox *sandbox, SandboxAccess access, const char *host_path, const char *inside_path)
{
    static const char *const options[] = {
        [SANDBOX_READ] = "--ro-bind", [SANDBOX_WRITE] = "--bind", [SANDBOX_DEVICE] = "--dev-bind"};
    sandbox_add_options(sandbox, options[access], host_path, inside_path, NULL);
}

Sandbox *sandbox_new(GError **error)
{
    char *bwrap = host_tools_find("bwrap", error);
    if (!bwrap)
        return NULL;
    Sandbox *sandbox = g_new(Sandbox, 1);
    sandbox->arguments = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(sandbox->arguments, bwrap);
    sandbox_add_options(sandbox, "--unshare-all", "--unshare-user", "--uid", G_STRINGIFY(GUEST_UID), "--gid",
                        G_STRINGIFY(GUEST_UID), "--cap-drop", "ALL", "--die-with-parent", "--as-pid-1",
                        "--new-session", "--seccomp", G_STRINGIFY(SANDBOX_FILTER_FD), "--proc", "/proc",
                        "--dev", "/dev", "--size", "67108864", "--tmpfs", "/tmp", "--chdir", "/", NULL);

    /* NixOS has its programs in /run/current-system/sw, as links into the store. */
    static const char *const system[] = {"/usr",
                                         "/bin",
                                         "/sbin",
                                         "/lib",
                                         "/lib64",
                                         "/nix/store",
                                         "/run/current-system/sw",
                                         "/etc/ld.so.cache",
                                         "/etc/alternatives"};
    for (size_t i = 0; i < G_N_ELEMENTS(system); i++)
        sandbox_add_options(sandbox, "--ro-bind-try", system[i], system[i], NULL);
    return sandbox;
}

void sandbox_free(Sandbox *sandbox)
{
    g_ptr_array_unref(sandbox->arguments);
    g_free(sandbox);
}

GStrv sandbox_wrap(const Sandbox *sandbox, const char *const *argv)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (guint i = 0; i < sandbox->arguments->len; i++)
        g_strv_builder_add(builder, sandbox->arguments->pdata[i]);
    g_strv_builder_add(builder, "--");
    g_strv_builder_addv(builder, (const char **)argv);
    return g_strv_builder_end(builder);
}

/* Parts of the kernel that no worker needs, and that exploits favour. */
static int add_rules(scmp_filter_ctx filter)
{
    static const int refused[] = {
        SCMP_SYS(add_key),
        SCMP_SYS(bpf),
        SCMP_SYS(io_uring_setup),
        SCMP_SYS(keyctl),
        SCMP_SYS(ptrace),
        SCMP_SYS(perf_event_open),
        SCMP_SYS(process_vm_readv),
        SCMP_SYS(request_key),
        SCMP_SYS(open_by_handle_at),
        SCMP_SYS(process_vm_writev),
        SCMP_SYS(userfaultfd),
        SCMP_SYS(pidfd_getfd),
        SCMP_SYS(clone3), /* its flags cannot be inspected; the C library falls back to clone */
    };
    const struct scmp_arg_cmp new_user = SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_NEWUSER, CLONE_NEWUSER);
    int failure = seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(unshare), 1, new_user) |
                  seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(clone), 1, new_user);
    for (size_t i = 0; i < G_N_ELEMENTS(refused); i++)
        failure |= seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), refused[i], 0);
    return failure;
}

int sandbox_open_filter(GError **error)
{
    static GMutex library_lock; /* libseccomp keeps global state */
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&library_lock);
    autofd int fd = memfd_create("filter", MFD_CLOEXEC);
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    bool made = fd >= 0 && filter && add_rules(filter) == 0 && seccomp_export_bpf(filter, fd) == 0 &&
                lseek(fd, 0, SEEK_SET) == 0;
    seccomp_release(filter);
    if (!made) {
        fail_errno(error, "cannot build the seccomp filter");
        return -1;
    }
    return g_steal_fd(&fd);
}
