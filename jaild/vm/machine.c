#include "jaild/vm/machine.h"

#include <glib-unix.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "common/channel.h"
#include "common/dirs.h"
#include "common/fd-passing.h"
#include "common/text.h"
#include "common/unix-socket.h"
#include "jaild/sandbox/process.h"

#define TAIL_BYTES 8192
#define CONSOLE_LINES 12
/* When one worker dies the others follow. This is how long they get, so that the first cause is known. */
#define SETTLE_MS 300

/* In the order in which their last words best explain a failure. */
typedef enum {
    GUARD,
    SHARE,
    GATEWAY,
    VM,
    LINK,
    WORKER_COUNT,
} Role;

static const char *const role_names[] = {"the guard", "virtiofsd", "the gateway", "the VM", "the channel"};
static const char *const socket_names[] = {"share", "channel", "console"};

/* A descriptor that the main loop watches, and the end of what was read from it. */
typedef struct {
    int fd;
    guint watch;
    GString *tail;
} Input;

typedef struct {
    Machine *machine;
    GPid pid;
    bool failed;
    Input errors;
} Worker;

struct Machine {
    MachineEvents events;
    Egress *egress;
    char *sockets;
    int disk_lock;
    Worker workers[WORKER_COUNT];
    Input console, link;
    guint timer;
    bool killed;
    char *cause;
};

static void input_close(Input *input)
{
    g_clear_handle_id(&input->watch, g_source_remove);
    fd_clear(&input->fd);
}

static void input_watch(Input *input, int fd, GUnixFDSourceFunc callback, gpointer data)
{
    input_close(input);
    input->fd = fd;
    if (fd >= 0 && g_unix_set_fd_nonblocking(fd, TRUE, NULL))
        input->watch = g_unix_fd_add(fd, G_IO_IN, callback, data);
}

static gboolean on_text(int fd, GIOCondition condition, gpointer data)
{
    Input *input = data;
    if (!process_read_tail(fd, input->tail, TAIL_BYTES))
        input_close(input);
    return G_SOURCE_CONTINUE;
}

static gboolean on_console_connected(int listener, GIOCondition condition, gpointer data)
{
    input_watch(data, accept4(listener, NULL, NULL, SOCK_CLOEXEC), on_text, data);
    return G_SOURCE_CONTINUE;
}

static gboolean on_stream(int link, GIOCondition condition, gpointer data)
{
    Machine *machine = data;
    char untrusted_name[CHANNEL_NAME_MAX + 1];
    int fd = -1;
    if (!fd_passing_receive(link, untrusted_name, sizeof untrusted_name, &fd))
        input_close(&machine->link);
    else if (fd >= 0)
        machine->events.stream(untrusted_name, fd, machine->events.data);
    return G_SOURCE_CONTINUE;
}

char *machine_console(const Machine *machine)
{
    /* A kernel's panic is followed by registers and a trace, which say less than what came before. */
    g_auto(GStrv) lines = g_strsplit_set(machine->console.tail->str, "\r\n", -1);
    g_autoptr(GPtrArray) kept = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; lines[i]; i++) {
        if (lines[i][0])
            g_ptr_array_add(kept, text_visible_short(lines[i], 200));
        if (strstr(lines[i], "Kernel panic"))
            break;
    }
    if (kept->len == 0)
        return g_strdup("its console is empty");
    GString *text = g_string_new("its console ends with:");
    for (guint i = kept->len > CONSOLE_LINES ? kept->len - CONSOLE_LINES : 0; i < kept->len; i++)
        g_string_append_printf(text, "\n%s", (char *)kept->pdata[i]);
    return g_string_free(text, FALSE);
}

static char *find_cause(Machine *machine)
{
    for (Role role = 0; role < WORKER_COUNT; role++) {
        const Worker *worker = &machine->workers[role];
        g_autofree char *words = text_visible_lines(g_strstrip(worker->errors.tail->str));
        if (worker->failed)
            return g_strdup_printf("%s failed: %s", role_names[role], words[0] ? words : "it was killed");
    }
    g_autofree char *console = machine_console(machine);
    return g_strdup_printf("the VM stopped; %s", console);
}

static gboolean on_all_gone(gpointer data)
{
    Machine *machine = data;
    machine->timer = 0;
    machine->events.ended(machine->cause, machine->events.data);
    return G_SOURCE_REMOVE;
}

static void report_if_all_gone(Machine *machine)
{
    for (Role role = 0; role < WORKER_COUNT; role++)
        if (machine->workers[role].pid)
            return;
    machine->timer = g_idle_add(on_all_gone, machine);
}

void machine_stop(Machine *machine)
{
    if (machine->killed)
        return;
    machine->killed = true;
    g_clear_handle_id(&machine->timer, g_source_remove);
    input_close(&machine->link);
    for (Role role = 0; role < WORKER_COUNT; role++)
        if (machine->workers[role].pid)
            process_kill(machine->workers[role].pid, true);
    report_if_all_gone(machine);
}

static gboolean on_settled(gpointer data)
{
    Machine *machine = data;
    machine->timer = 0;
    machine->cause = find_cause(machine);
    machine_stop(machine);
    return G_SOURCE_REMOVE;
}

static void on_worker_exit(GPid pid, int status, gpointer data)
{
    Worker *worker = data;
    Machine *machine = worker->machine;
    worker->pid = 0;
    worker->failed = status != 0;
    if (machine->killed)
        report_if_all_gone(machine);
    else if (!machine->timer)
        machine->timer = g_timeout_add(SETTLE_MS, on_settled, machine);
}

static int listen_on(const Machine *machine, const char *name, GError **error)
{
    g_autofree char *path = g_build_filename(machine->sockets, name, NULL);
    return unix_socket_listen(path, SOCK_STREAM, error);
}

static GPid start_worker(Role role, const MachineSpec *spec, const int *listeners, const int *mount_pair,
                         int to_daemon, int errors, GError **error)
{
    if (role == GUARD)
        return worker_start_guard(spec, mount_pair[0], errors, error);
    if (role == SHARE)
        return worker_start_share(listeners[0], mount_pair[1], errors, error);
    if (role == LINK)
        return worker_start_link(listeners[1], to_daemon, errors, error);
    return worker_start_vm(spec, errors, error);
}

/* The daemon listens on every socket first, so the workers can start in any order. */
static bool start_workers(Machine *machine, const MachineSpec *spec, GError **error)
{
    int listeners[G_N_ELEMENTS(socket_names)] = {-1, -1, -1};
    int mount_pair[2] = {-1, -1};
    int link_pair[2] = {-1, -1};
    bool started = dirs_make(machine->sockets, error);
    for (size_t i = 0; started && i < G_N_ELEMENTS(listeners); i++)
        started = (listeners[i] = listen_on(machine, socket_names[i], error)) >= 0;
    if (started && (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, mount_pair) != 0 ||
                    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, link_pair) != 0))
        started = fail_errno(error, "cannot connect the workers");

    for (Role role = 0; started && role < WORKER_COUNT; role++) {
        Worker *worker = &machine->workers[role];
        int errors[2];
        if (!(started = g_unix_open_pipe(errors, FD_CLOEXEC, error)))
            break;
        input_watch(&worker->errors, errors[0], on_text, &worker->errors);
        worker->pid = role == GATEWAY
                          ? egress_start_gateway(machine->egress, errors[1], error)
                          : start_worker(role, spec, listeners, mount_pair, link_pair[1], errors[1], error);
        close(errors[1]);
        if ((started = worker->pid != 0))
            g_child_watch_add(worker->pid, on_worker_exit, worker);
    }
    input_watch(&machine->console, listeners[2], on_console_connected, &machine->console);
    input_watch(&machine->link, link_pair[0], on_stream, machine);
    int passed[] = {listeners[0], listeners[1], mount_pair[0], mount_pair[1], link_pair[1]};
    for (size_t i = 0; i < G_N_ELEMENTS(passed); i++)
        fd_clear(&passed[i]);
    return started;
}

Machine *machine_start(const MachineSpec *spec, Egress *egress, const MachineEvents *events)
{
    Machine *machine = g_new(Machine, 1);
    *machine = (Machine){.events = *events,
                         .egress = egress,
                         .sockets = g_strdup(spec->sockets),
                         .disk_lock = spec->kept ? g_steal_fd(&spec->kept->lock) : -1,
                         .console = {.fd = -1, .tail = g_string_new(NULL)},
                         .link = {.fd = -1}};
    for (Role role = 0; role < WORKER_COUNT; role++)
        machine->workers[role] =
            (Worker){.machine = machine, .errors = {.fd = -1, .tail = g_string_new(NULL)}};

    g_autoptr(GError) error = NULL;
    if (!start_workers(machine, spec, &error)) {
        machine->cause = g_strdup(error->message);
        machine_stop(machine);
    }
    return machine;
}

void machine_free(Machine *machine)
{
    for (Role role = 0; role < WORKER_COUNT; role++) {
        input_close(&machine->workers[role].errors);
        g_string_free(machine->workers[role].errors.tail, TRUE);
    }
    input_close(&machine->console);
    g_string_free(machine->console.tail, TRUE);
    fd_clear(&machine->disk_lock);
    g_free(machine->sockets);
    g_free(machine->cause);
    g_free(machine);
}
