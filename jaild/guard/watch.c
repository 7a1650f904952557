#include "jaild/guard/watch.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>

#include "jaild/guard/covers.h"
#include "jaild/guard/place.h"

/* The user's editor needs watches too, and they share one limit. */
#define MAX_FOLDERS 8192
#define SHARE_OF_LIMIT 4
#define MAX_TOLD_AT_ONCE 200
#define GATHERING_MS 50
#define MAX_EXPECTED 65536
#define EVENTS (IN_CLOSE_WRITE | IN_CREATE | IN_DELETE | IN_MOVED_FROM | IN_MOVED_TO | IN_ATTRIB)

struct Watch {
    View *view;
    int inotify, stop;
    GThread *thread;
    guint limit;
    GMutex lock;
    GHashTable *numbers; /* FileId to inotify's number for it */
    GHashTable *ids;     /* and back */
    GHashTable *expected;
};

static GHashTable *paths_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

void watch_add(Watch *watch, const FileId *id, const char *path)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&watch->lock);
    if (g_hash_table_size(watch->ids) >= watch->limit || g_hash_table_contains(watch->numbers, id) ||
        ignore_history_match(watch->view->keeper->ignores, path, true, IGNORE_HISTORY_NOW))
        return;
    autofd int folder = store_open_beneath(id->store->fd, path, O_PATH | O_DIRECTORY);
    int number =
        folder < 0 ? -1 : inotify_add_watch(watch->inotify, store_descriptor_path(folder).text, EVENTS);
    if (number < 0 || g_hash_table_contains(watch->ids, GINT_TO_POINTER(number)))
        return;
    FileId *kept = g_memdup2(id, sizeof *id);
    g_hash_table_insert(watch->numbers, kept, GINT_TO_POINTER(number));
    g_hash_table_insert(watch->ids, GINT_TO_POINTER(number), kept);
}

void watch_expect(Watch *watch, const char *path)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&watch->lock);
    if (g_hash_table_size(watch->expected) < MAX_EXPECTED)
        g_hash_table_add(watch->expected, g_strdup(path));
}

/* NULL if the guest has forgotten the folder, whose watch then goes. */
static char *find_folder(Watch *watch, const struct inotify_event *event)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&watch->lock);
    const FileId *id = g_hash_table_lookup(watch->ids, GINT_TO_POINTER(event->wd));
    Node *node = id && !(event->mask & IN_IGNORED) ? nodes_find(watch->view->nodes, id) : NULL;
    if (node) {
        g_auto(GStrv) paths = nodes_paths(watch->view->nodes, node);
        nodes_forget(watch->view->nodes, node, 1);
        return g_strdup(paths[0]);
    }
    if (id) {
        inotify_rm_watch(watch->inotify, event->wd);
        g_hash_table_remove(watch->numbers, id);
        g_hash_table_remove(watch->ids, GINT_TO_POINTER(event->wd));
    }
    return NULL;
}

static void read_events(Watch *watch, GHashTable *paths)
{
    char bytes[16384] __attribute__((aligned(__alignof__(struct inotify_event))));
    for (ssize_t length; g_hash_table_size(paths) < MAX_EXPECTED &&
                         (length = read(watch->inotify, bytes, sizeof bytes)) > 0;) {
        for (const char *at = bytes; at < bytes + length;) {
            const struct inotify_event *event = (const void *)at;
            g_autofree char *folder = find_folder(watch, event);
            if (folder && event->len > 0)
                g_hash_table_add(paths, store_join(folder, event->name));
            at += sizeof *event + event->len;
        }
    }
}

/* A close can come long after the guest's last write, so the file itself is asked. */
static bool is_hosts_doing(View *view, const char *path, bool is_expected)
{
    if (covers_shadowed(view, path, path_rules_classify(view->rules, path)))
        return false;
    Standing standing;
    autofd int fd = store_open_beneath(view->worktree->fd, path, O_PATH);
    if (fd < 0 || ledger_look(view->keeper->ledger, fd, path, &standing) < 0 || S_ISDIR(standing.state.mode))
        return !is_expected;
    return standing.is_foreign;
}

static void tell_changes(Watch *watch)
{
    View *view = watch->view;
    g_autoptr(GHashTable) paths = paths_new();
    /* With the lock, no change of a name is half way between being expected and being reported. */
    g_autoptr(NamesLock) lock = view_follow_names(view);
    read_events(watch, paths);
    g_mutex_lock(&watch->lock);
    g_autoptr(GHashTable) expected = watch->expected;
    watch->expected = paths_new();
    g_mutex_unlock(&watch->lock);

    g_autoptr(GString) request = g_string_new("changed\n");
    guint count = 0;
    GHashTableIter all;
    g_hash_table_iter_init(&all, paths);
    for (void *path; count < MAX_TOLD_AT_ONCE && g_hash_table_iter_next(&all, &path, NULL);) {
        if (is_hosts_doing(view, path, g_hash_table_contains(expected, path))) {
            word_line_add_row(request, path, NULL);
            count++;
        }
    }
    g_clear_pointer(&lock, pthread_rwlock_unlock);
    g_autoptr(GPtrArray) answer = count ? daemon_announce(view->keeper->daemon, request) : NULL;
}

static gpointer keep_watch(gpointer data)
{
    Watch *watch = data;
    struct pollfd waits[] = {{watch->stop, POLLIN, 0}, {watch->inotify, POLLIN, 0}};
    while (poll(waits, 2, -1) != 0 && poll(waits, 1, GATHERING_MS) <= 0)
        tell_changes(watch);
    return NULL;
}

Watch *watch_start(View *view)
{
    autofd int inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    autofd int stop = eventfd(0, EFD_CLOEXEC);
    if (inotify < 0 || stop < 0)
        return NULL;
    g_autofree char *limit = NULL;
    g_file_get_contents("/proc/sys/fs/inotify/max_user_watches", &limit, NULL, NULL);
    Watch *watch = g_new(Watch, 1);
    *watch =
        (Watch){view,
                g_steal_fd(&inotify),
                g_steal_fd(&stop),
                .limit = (guint)MIN(limit ? g_ascii_strtoull(limit, NULL, 10) / SHARE_OF_LIMIT : MAX_FOLDERS,
                                    MAX_FOLDERS),
                .numbers = g_hash_table_new(file_id_hash, file_id_equal),
                .ids = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                .expected = paths_new()};
    g_mutex_init(&watch->lock);
    watch->thread = g_thread_new("watch", keep_watch, watch);
    return watch;
}

void watch_stop(Watch *watch)
{
    eventfd_write(watch->stop, 1);
    g_thread_join(watch->thread);
    fd_clear(&watch->inotify);
    fd_clear(&watch->stop);
    g_hash_table_unref(watch->numbers);
    g_hash_table_unref(watch->ids);
    g_hash_table_unref(watch->expected);
    g_mutex_clear(&watch->lock);
    g_free(watch);
}
