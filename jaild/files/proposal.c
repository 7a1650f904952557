#include "jaild/files/proposal.h"

#include <string.h>

#include "common/files.h"
#include "common/text.h"
#include "jaild/git/blob-id.h"
#include "jaild/git/refs.h"
#include "jaild/guard/walk.h"

/* What is left over comes in the next prompt. */
#define MAX_CHANGES 200
#define MAX_BYTES ((size_t)2 << 20)
#define MAX_ENTRIES_SEEN 5000

/* Visits each covered path, and what the shadow has below it. `guests` is negative where it has nothing. */
typedef struct Scan {
    const HostSide *side;
    void (*visit)(struct Scan *scan, const char *path, int guests, const struct stat *status);
    GHashTable *seen;
    GChecksum *sum;
    Proposal *proposal;
    size_t bytes;
} Scan;

static int scan_path(Scan *scan, const char *path);

static int scan_entry(const WalkEntry *entry, void *scan)
{
    return scan_path(scan, entry->path);
}

static int scan_path(Scan *scan, const char *path)
{
    if (g_hash_table_size(scan->seen) >= MAX_ENTRIES_SEEN)
        return -ENOSPC;
    if (!g_hash_table_add(scan->seen, g_strdup(path)) ||
        path_rules_classify(scan->side->policy->paths, path) != PATH_PROTECTED)
        return 0;
    struct stat status = {0};
    autofd int guests = store_open_beneath(scan->side->shadow->fd, path, O_PATH);
    if (guests < 0 ? guests == -ENOENT || guests == -ENOTDIR : fstat(guests, &status) == 0)
        scan->visit(scan, path, guests, &status);
    if (S_ISDIR(status.st_mode))
        walk_folder(scan->side->shadow->fd, path, scan_entry, scan);
    return 0;
}

static void scan_all(Scan *scan, GHashTable *held)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) paths = refs_names(held, NULL);
    scan->seen = seen;
    for (guint i = 0; i < paths->len; i++)
        scan_path(scan, paths->pdata[i]);
}

static void stamp_status(GChecksum *sum, const struct stat *status)
{
    gint64 facts[] = {(gint64)status->st_ino, status->st_size, status->st_ctim.tv_sec,
                      status->st_ctim.tv_nsec};
    g_checksum_update(sum, (const guchar *)facts, sizeof facts);
}

static void stamp_path(Scan *scan, const char *path, int guests, const struct stat *status)
{
    struct stat hosts = {0};
    fstatat(scan->side->worktree->fd, path, &hosts, AT_SYMLINK_NOFOLLOW);
    g_checksum_update(scan->sum, (const guchar *)path, -1);
    stamp_status(scan->sum, status);
    stamp_status(scan->sum, &hosts);
}

char *proposal_stamp(const HostSide *side, GHashTable *held)
{
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA1);
    scan_all(&(Scan){side, stamp_path, .sum = sum}, held);
    g_autoptr(GArray) wanted = consent_list_wanted(side->consent);
    for (guint i = 0; i < wanted->len; i++) {
        const WantedChange *one = &g_array_index(wanted, WantedChange, i);
        g_autofree char *line =
            g_strdup_printf("%s %o %s", one->path, one->change.after.mode, one->change.after.id);
        g_checksum_update(sum, (const guchar *)line, -1);
    }
    return g_strdup(g_checksum_get_string(sum));
}

static void change_free(gpointer data)
{
    ProposedChange *change = data;
    g_free(change->path);
    g_clear_pointer(&change->before, g_bytes_unref);
    g_clear_pointer(&change->after, g_bytes_unref);
    g_free(change);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ProposedChange, change_free)

static ProposedChange *change_new(const char *path)
{
    ProposedChange *change = g_new0(ProposedChange, 1);
    change->path = g_strdup(path);
    return change;
}

static size_t size_of(GBytes *bytes)
{
    return bytes ? g_bytes_get_size(bytes) : 0;
}

static bool has_room(const Scan *scan)
{
    return scan->proposal->changes->len < MAX_CHANGES && scan->bytes < MAX_BYTES;
}

/* Takes `change`. */
static void propose(Scan *scan, ProposedChange *change)
{
    if (consent_get(scan->side->consent, change->path, &change->attempt) == CONSENT_WITHHELD) {
        change_free(change);
        return;
    }
    scan->bytes += size_of(change->before) + size_of(change->after);
    g_ptr_array_add(scan->proposal->changes, change);
}

static void note_unfit(Scan *scan, const char *path)
{
    g_autofree char *shown = text_visible_short(path, 120);
    g_ptr_array_add(
        scan->proposal->unfit,
        g_strdup_printf("the jail's change to the protected %s stays off the host: a prompt can show "
                        "only a regular file of up to %zuK",
                        shown, PROPOSAL_FILE_MAX >> 10));
}

bool proposal_read_host(const HostSide *side, const char *path, mode_t *mode, GBytes **content)
{
    struct stat status = {0};
    autofd int fd = store_open_beneath(side->worktree->fd, path, O_PATH);
    bool is_known = fd < 0 ? store_is_absent(fd) : fstat(fd, &status) == 0;
    *mode = status.st_mode;
    *content = fd < 0 ? NULL : files_read_entry(fd, PROPOSAL_FILE_MAX);
    return is_known && (fd < 0 || *content || S_ISDIR(*mode));
}

static Entry version_of(const HostSide *side, GBytes *content, mode_t mode)
{
    Entry version = {.mode = mode & S_IXUSR ? MODE_PROGRAM : MODE_FILE};
    g_autofree char *id = blob_id_of(g_bytes_get_data(content, NULL), size_of(content), side->id_length);
    g_strlcpy(version.id, id, sizeof version.id);
    return version;
}

static void freeze_path(Scan *scan, const char *path, int guests, const struct stat *status)
{
    if (!has_room(scan))
        return;
    g_autoptr(ProposedChange) change = change_new(path);
    bool is_fit = proposal_read_host(scan->side, path, &change->old_mode, &change->before);
    bool is_file = guests >= 0 && !S_ISDIR(status->st_mode);
    mode_t old_type = change->old_mode & S_IFMT, new_type = status->st_mode & S_IFMT;
    change->after = is_file ? files_read_entry(guests, PROPOSAL_FILE_MAX) : NULL;
    if (old_type == new_type &&
        (!is_file || (change->before && change->after && g_bytes_equal(change->before, change->after) &&
                      !((change->old_mode ^ status->st_mode) & S_IXUSR))))
        return;
    /* What a symlink leads to could be changed later, unasked. */
    if (!is_fit || (is_file && (!change->after || !S_ISREG(status->st_mode)))) {
        note_unfit(scan, path);
        return;
    }
    if (is_file) {
        change->attempt = change->version = version_of(scan->side, change->after, status->st_mode);
        g_snprintf(change->attempt.id, sizeof change->attempt.id, "%ld.%ld", status->st_ctim.tv_sec,
                   status->st_ctim.tv_nsec);
    }
    if (is_file || old_type)
        propose(scan, g_steal_pointer(&change));
}

static bool is_proposed(const Proposal *proposal, const WantedChange *wanted)
{
    const Entry *version = &wanted->change.after;
    for (guint i = 0; i < proposal->changes->len; i++) {
        const ProposedChange *change = proposal->changes->pdata[i];
        if (g_str_equal(change->path, wanted->path) && change->version.mode == version->mode &&
            (version->mode == MODE_ABSENT || g_str_equal(change->version.id, version->id)))
            return true;
    }
    return false;
}

static void freeze_commit(Scan *scan, const WantedChange *wanted)
{
    const Entry *before = &wanted->change.before, *after = &wanted->change.after;
    g_autoptr(ProposedChange) change = change_new(wanted->path);
    change->is_commit = true;
    change->attempt = change->version = *after;
    change->old_mode = before->mode;
    if ((before->mode != MODE_ABSENT &&
         !(change->before = broker_read_blob(scan->side->broker, before->id, PROPOSAL_FILE_MAX))) ||
        (after->mode != MODE_ABSENT &&
         !(change->after = broker_read_blob(scan->side->broker, after->id, PROPOSAL_FILE_MAX))))
        note_unfit(scan, wanted->path);
    else
        propose(scan, g_steal_pointer(&change));
}

static int compare_changes(gconstpointer first, gconstpointer second)
{
    const ProposedChange *a = *(ProposedChange *const *)first, *b = *(ProposedChange *const *)second;
    if (!a->after != !b->after)
        return a->after ? 1 : -1;
    return a->after ? strcmp(a->path, b->path) : strcmp(b->path, a->path);
}

static char *exact_form(const Proposal *proposal)
{
    GString *text = g_string_new("Exactly, as SHA-256 before and after:");
    for (guint i = 0; i < proposal->changes->len; i++) {
        const ProposedChange *change = proposal->changes->pdata[i];
        g_autofree char *path = text_visible(change->path);
        g_autofree char *before =
            change->before ? g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, change->before) : NULL;
        g_autofree char *after =
            change->after ? g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, change->after) : NULL;
        g_string_append_printf(text, "\n  %s %06o %s -> %s %s", change->is_commit ? "commit" : "file",
                               change->version.mode, before ? before : "none", after ? after : "none", path);
    }
    return g_string_free(text, FALSE);
}

Proposal *proposal_freeze(const HostSide *side, GHashTable *held)
{
    Proposal *proposal = g_new(Proposal, 1);
    *proposal =
        (Proposal){g_ptr_array_new_with_free_func(change_free), NULL, g_ptr_array_new_with_free_func(g_free)};
    Scan scan = {side, freeze_path, .proposal = proposal};
    scan_all(&scan, held);
    g_autoptr(GArray) wanted = consent_list_wanted(side->consent);
    for (guint i = 0; i < wanted->len && has_room(&scan); i++)
        if (!is_proposed(proposal, &g_array_index(wanted, WantedChange, i)))
            freeze_commit(&scan, &g_array_index(wanted, WantedChange, i));
    g_ptr_array_sort(proposal->changes, compare_changes);
    proposal->exact = exact_form(proposal);
    return proposal;
}

void proposal_free(Proposal *proposal)
{
    if (!proposal)
        return;
    g_ptr_array_unref(proposal->changes);
    g_ptr_array_unref(proposal->unfit);
    g_free(proposal->exact);
    g_free(proposal);
}

static void drop_if_written(Scan *scan, const char *path, int guests, const struct stat *status)
{
    const HostSide *side = scan->side;
    g_autoptr(GBytes) content = S_ISREG(status->st_mode) ? files_read_entry(guests, PROPOSAL_FILE_MAX) : NULL;
    if (!content)
        return;
    mode_t mode;
    g_autoptr(GBytes) hosts = NULL;
    proposal_read_host(side, path, &mode, &hosts);
    Entry version = version_of(side, content, status->st_mode);
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *name = g_path_get_basename(path);
    autofd int parent = store_open_beneath(side->shadow->fd, folder, O_PATH | O_DIRECTORY);
    if ((hosts && g_bytes_equal(hosts, content)) ||
        consent_get(side->consent, path, &version) == CONSENT_GIVEN)
        unlinkat(parent, name, 0);
}

void proposal_drop_written(const HostSide *side, GHashTable *held)
{
    scan_all(&(Scan){side, .visit = drop_if_written}, held);
}
