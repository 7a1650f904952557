#include "jaild/guard/rename.h"

#include "jaild/guard/attributes.h"
#include "jaild/guard/move-check.h"
#include "jaild/guard/shadow.h"

#include <stdio.h>
#include <sys/sendfile.h>

/* Every other name waits for a copy. Past this size, the guest's `mv` does the copying. */
#define MAX_COPY ((off_t)64 << 20)

typedef struct {
    Place from, to;
    Target moved, replaced; /* `replaced.fd` is negative if nothing is there */
    unsigned flags;
} Rename;

static void rename_clear(Rename *rename)
{
    place_clear(&rename->from);
    place_clear(&rename->to);
    target_clear(&rename->moved);
    target_clear(&rename->replaced);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Rename, rename_clear)

static int admit(View *view, Rename *rename)
{
    int result;
    if ((result = place_admit_removal(&rename->from)) < 0 ||
        (result = place_open(&rename->from, &rename->moved)) < 0 ||
        (result = place_admit_arrival(view, &rename->to, rename->moved.status.id.type)) < 0)
        return result;
    result = place_open(&rename->to, &rename->replaced);
    if (result < 0)
        return result == -ENOENT && !(rename->flags & RENAME_EXCHANGE) ? 0 : result;
    if (rename->flags & RENAME_EXCHANGE)
        return place_admit_arrival(view, &rename->from, rename->replaced.status.id.type);
    return rename->flags & RENAME_NOREPLACE ? -EEXIST : 0;
}

static int fill_copy(int copy, int original, const struct stat *status)
{
    for (off_t done = 0; done < status->st_size;) {
        int sent = or_errno(sendfile(copy, original, &done, status->st_size - done));
        if (sent <= 0)
            return sent < 0 ? sent : -EIO;
    }
    if (fchmod(copy, attributes_safe_mode(S_IFREG, status->st_mode)) < 0)
        return -errno;
    return or_errno(futimens(copy, (struct timespec[]){status->st_atim, status->st_mtim}));
}

/* Returns the copy, open. It appears under its name whole or not at all. */
static int put_copy(const Rename *rename)
{
    const Place *to = &rename->to;
    struct stat status;
    autofd int original =
        open(store_descriptor_path(rename->moved.fd).text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (original < 0 || fstat(original, &status) < 0 || status.st_size > MAX_COPY)
        return -EXDEV;
    gint64 reserved = quota_range_size(0, status.st_size);
    int result = quota_reserve(to->store->quota, to->folder, reserved);
    if (result < 0)
        return result;

    g_autofree char *temporary = g_strdup_printf(".agent-jail-%08x%08x", g_random_int(), g_random_int());
    autofd int copy = or_errno(openat(to->folder, temporary, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    result = copy < 0 ? copy : fill_copy(copy, original, &status);
    if (result == 0)
        result = or_errno(renameat2(to->folder, temporary, to->folder, to->name, rename->flags));
    if (result < 0 && copy >= 0)
        unlinkat(to->folder, temporary, 0);
    quota_adjust(to->store->quota, (result < 0 ? 0 : QUOTA_BLOCK + quota_content_size(copy)) - reserved);
    return result < 0 ? result : g_steal_fd(&copy);
}

static int move_by_copy(View *view, Rename *rename, Node *node)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(node_content_lock(node));
    autofd int copy = put_copy(rename);
    if (copy < 0)
        return copy;
    if (rename->replaced.fd >= 0)
        place_note_removal(view, &rename->to, &rename->replaced);
    FileStatus status;
    int result = store_status(rename->to.store, copy, "", &status);
    if (result < 0 || (result = or_errno(unlinkat(rename->from.folder, rename->from.name, 0))) < 0)
        return result;
    /* The kernel goes on using the same node under the new name. */
    nodes_switch_to_copy(view->nodes, node, &status.id, copy);
    nodes_add_name(view->nodes, &status.id, rename->to.parent, rename->to.name);
    place_note_removal(view, &rename->from, &rename->moved);
    return 0;
}

static int move_between_stores(View *view, Rename *rename)
{
    const FileStatus *status = &rename->moved.status;
    if (!rename->from.store->has_rules || !rename->to.store->has_rules)
        return -EXDEV;
    /* Copying a file that has other names could read what the guest may not. */
    if ((rename->flags & RENAME_EXCHANGE) || !S_ISREG(status->id.type) || status->stat.st_nlink != 1)
        return -EXDEV;
    int result = faccessat(rename->from.folder, ".", W_OK, 0) < 0 ? -errno : place_prepare(view, &rename->to);
    if (result < 0)
        return result;
    Node *node = nodes_find(view->nodes, &status->id);
    if (!node)
        return -ESTALE;
    result = move_by_copy(view, rename, node);
    nodes_forget(view->nodes, node, 1);
    return result;
}

static bool has_scaffolding(const View *view, const Place *place, const Target *target)
{
    return place->store == view->worktree && target->fd >= 0 && S_ISDIR(target->status.id.type) &&
           shadow_has_folder(view, place->path);
}

static int move_on_disk(const Place *from, const Place *to, unsigned flags)
{
    return or_errno(renameat2(from->folder, from->name, to->folder, to->name, flags));
}

/* The shadow goes first, because only its move can always be taken back. */
static int move_with_shadow(View *view, const Rename *rename)
{
    bool exchanges = rename->flags & RENAME_EXCHANGE;
    bool forth = has_scaffolding(view, &rename->from, &rename->moved);
    bool back = has_scaffolding(view, &rename->to, &rename->replaced);
    int result;
    if (!exchanges && (forth || back) && (result = shadow_prune(view, rename->to.path)) < 0)
        return result;
    back &= exchanges;
    if (!forth && !back)
        return move_on_disk(&rename->from, &rename->to, rename->flags);

    const char *source = forth ? rename->from.path : rename->to.path;
    const char *destination = forth ? rename->to.path : rename->from.path;
    unsigned flags = forth && back ? RENAME_EXCHANGE : 0;
    if ((result = shadow_move(view, source, destination, flags)) < 0)
        return result;
    if ((result = move_on_disk(&rename->from, &rename->to, rename->flags)) < 0)
        shadow_move(view, destination, source, flags);
    return result;
}

static void note_move(View *view, const Target *moved, const Place *from, const Place *to)
{
    nodes_add_name(view->nodes, &moved->status.id, to->parent, to->name);
    nodes_remove_name(view->nodes, &moved->status.id, from->parent, from->name);
}

static int move_within_store(View *view, Rename *rename)
{
    bool exchanges = rename->flags & RENAME_EXCHANGE;
    if (rename->replaced.fd >= 0 && file_id_equal(&rename->moved.status.id, &rename->replaced.status.id))
        return 0;
    int result;
    if ((result = move_check(view, &rename->moved, rename->to.path)) < 0 ||
        (exchanges && (result = move_check(view, &rename->replaced, rename->from.path)) < 0) ||
        (result = place_prepare(view, &rename->to)) < 0 || (result = move_with_shadow(view, rename)) < 0)
        return result;
    if (exchanges)
        note_move(view, &rename->replaced, &rename->to, &rename->from);
    else if (rename->replaced.fd >= 0)
        place_note_removal(view, &rename->to, &rename->replaced);
    note_move(view, &rename->moved, &rename->from, &rename->to);
    return 0;
}

int rename_entry(View *view, Node *from_parent, const char *untrusted_from, Node *to_parent,
                 const char *untrusted_to, unsigned flags)
{
    if (flags != 0 && flags != RENAME_NOREPLACE && flags != RENAME_EXCHANGE)
        return -EINVAL;
    g_autoptr(NamesLock) lock = view_change_names(view);
    g_auto(Rename) rename = {PLACE_INIT, PLACE_INIT, TARGET_INIT, TARGET_INIT, flags};
    int result;
    if ((result = place_find(view, from_parent, untrusted_from, &rename.from)) < 0 ||
        (result = place_find(view, to_parent, untrusted_to, &rename.to)) < 0 ||
        (result = admit(view, &rename)) < 0)
        return result;
    return rename.from.store == rename.to.store ? move_within_store(view, &rename)
                                                : move_between_stores(view, &rename);
}
