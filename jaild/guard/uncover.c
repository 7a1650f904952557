#include "jaild/guard/uncover.h"

#include <string.h>

#include "common/files.h"
#include "jaild/guard/covers.h"
#include "jaild/guard/place.h"
#include "jaild/guard/walk.h"

#define PAUSE (500 * G_TIME_SPAN_MILLISECOND)
#define COMPARED_MAX ((size_t)1 << 20)

static int open_side(const Store *store, const char *path, Target *side)
{
    side->fd = store_open_beneath(store->fd, path, O_PATH);
    side->path = g_strdup(path);
    return side->fd < 0 ? side->fd : store_status(store, side->fd, "", &side->status);
}

static bool are_equal(const Target *hosts, const Target *guests)
{
    const struct stat *a = &hosts->status.stat, *b = &guests->status.stat;
    if ((a->st_mode & S_IFMT) != (b->st_mode & S_IFMT) || a->st_size != b->st_size)
        return false;
    g_autoptr(GBytes) first = files_read_entry(hosts->fd, COMPARED_MAX);
    g_autoptr(GBytes) second = files_read_entry(guests->fd, COMPARED_MAX);
    return first && second && (a->st_mode & S_IXUSR) == (b->st_mode & S_IXUSR) &&
           g_bytes_equal(first, second);
}

/* The guest's kernel goes on using the node that it knows. False if the guest may still write to it. */
static bool switch_node(View *view, const Target *hosts, const Target *guests)
{
    Node *node = nodes_find(view->nodes, &guests->status.id);
    if (!node)
        return true;
    bool is_regular = S_ISREG(hosts->status.id.type);
    autofd int fd =
        is_regular ? open(store_descriptor_path(hosts->fd).text, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    bool switches = !nodes_has_writers(view->nodes, node) && (fd >= 0 || !is_regular);
    if (switches)
        nodes_switch_to_copy(view->nodes, node, &hosts->status.id, fd);
    nodes_forget(view->nodes, node, 1);
    return switches;
}

static int cover_entry(const WalkEntry *entry, void *data)
{
    View *view = data;
    return path_rules_classify(view->rules, entry->path) == PATH_HIDDEN ? 0 : covers_add(view, entry->path);
}

/* Each entry of the guest's folder gets a cover of its own, and the folder is scaffolding from then on. */
static void split(View *view, const Target *hosts, const Target *guests)
{
    if (target_is_sealed(view, hosts) || walk_folder(view->shadow->fd, guests->path, cover_entry, view) < 0)
        return;
    switch_node(view, hosts, guests);
    covers_remove(view, guests->path);
}

static void settle(View *view, const char *path)
{
    g_auto(Target) hosts = TARGET_INIT;
    g_auto(Target) guests = TARGET_INIT;
    int on_host = open_side(view->worktree, path, &hosts), in_shadow = open_side(view->shadow, path, &guests);
    if (on_host == -ENOENT && in_shadow == -ENOENT)
        covers_remove(view, path);
    g_autofree char *folder = g_path_get_dirname(path);
    if (on_host < 0 || in_shadow < 0 || covers_has(view, folder))
        return;
    if (S_ISDIR(hosts.status.id.type) && S_ISDIR(guests.status.id.type)) {
        split(view, &hosts, &guests);
        return;
    }
    g_autofree char *name = g_path_get_basename(path);
    autofd int parent = store_open_beneath(view->shadow->fd, folder, O_PATH | O_DIRECTORY);
    /* Nothing is compared that the guest may not read: the outcome would let it test a guess. */
    if (guests.status.stat.st_nlink > 1 || target_admit_read(view, &hosts) < 0 ||
        !are_equal(&hosts, &guests) || !switch_node(view, &hosts, &guests))
        return;
    covers_remove(view, path);
    if (unlinkat(parent, name, 0) == 0)
        quota_adjust(view->shadow->quota, -QUOTA_BLOCK - quota_content_size(guests.fd));
}

static bool settle_all(View *view)
{
    g_autoptr(NamesLock) lock = view_follow_names(view);
    g_autoptr(GPtrArray) paths = covers_below(view, "");
    g_clear_pointer(&lock, pthread_rwlock_unlock);
    for (guint i = 0; i < paths->len; i++) {
        g_autoptr(NamesLock) alone = view_change_names(view);
        if (g_hash_table_contains(view->covers, paths->pdata[i]))
            settle(view, paths->pdata[i]);
    }
    return paths->len > 0;
}

/* The view in the queue means a new cover, and anything else the end. */
static gpointer watch(gpointer data)
{
    View *view = data;
    while (g_async_queue_pop(view->cover_news) == view) {
        do {
            gint64 deadline = g_get_monotonic_time() + PAUSE;
            for (gint64 left; (left = deadline - g_get_monotonic_time()) > 0;) {
                gpointer news = g_async_queue_timeout_pop(view->cover_news, left);
                if (news && news != view)
                    return NULL;
            }
        } while (settle_all(view));
    }
    return NULL;
}

GThread *uncover_start(View *view)
{
    return g_thread_new("uncover", watch, view);
}

void uncover_stop(View *view, GThread *thread)
{
    g_async_queue_push(view->cover_news, thread);
    g_thread_join(thread);
}
