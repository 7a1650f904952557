#include "jaild/guard/delete-gate.h"

#include <string.h>

#include "common/dirs.h"
#include "jaild/guard/bare-repository.h"
#include "jaild/guard/journalling.h"
#include "jaild/guard/walk.h"

#define MAX_FILES 50000
/* Each takes one of virtiofsd's 64 threads, which other folders need too. */
#define MAX_WAITING 32
/* After a shorter pause it is taken to be the same program, and after a longer one the burst is over. */
#define SHORT_PAUSE (100 * G_TIME_SPAN_MILLISECOND)
#define LOOP_PAUSE (3 * G_TIME_SPAN_SECOND)
#define LONG_PAUSE (10 * G_TIME_SPAN_SECOND)
#define LONGEST_BURST (30 * G_TIME_SPAN_MINUTE)

/* The program that is deleting, by the guest's word. */
typedef struct {
    char *process, *parent, *command;
    GStrv paths; /* those that its arguments name */
} Suspect;

typedef struct {
    FileState state;
    bool is_awaited; /* a delete has waited for the answer on it, and has yet to use it */
} Shown;

typedef struct {
    GHashTable *files; /* path to Shown */
    Suspect suspect;
    bool is_approved;
    bool is_loop; /* the answer is for all of the suspect's parent's children */
    gint64 answered, last_use;
} Burst;

struct DeleteGate {
    DeleteMode mode;
    GMutex asking;
    int waiting;
    GMutex lock;
    Burst burst;
    GHashTable
        *stashed; /* paths whose only copy went into a stash, and may come back as a file of the guest's */
};

static void suspect_clear(Suspect *suspect)
{
    g_free(suspect->process);
    g_free(suspect->parent);
    g_free(suspect->command);
    g_strfreev(suspect->paths);
    *suspect = (Suspect){0};
}

static void burst_clear(Burst *burst)
{
    g_clear_pointer(&burst->files, g_hash_table_unref);
    suspect_clear(&burst->suspect);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Burst, burst_clear)

DeleteGate *delete_gate_new(DeleteMode mode)
{
    DeleteGate *gate = g_new0(DeleteGate, 1);
    gate->mode = mode;
    gate->stashed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_mutex_init(&gate->asking);
    g_mutex_init(&gate->lock);
    return gate;
}

void delete_gate_free(DeleteGate *gate)
{
    burst_clear(&gate->burst);
    g_hash_table_unref(gate->stashed);
    g_mutex_clear(&gate->asking);
    g_mutex_clear(&gate->lock);
    g_free(gate);
}

static bool came_from_stash(DeleteGate *gate, const char *path)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&gate->lock);
    return g_hash_table_contains(gate->stashed, path);
}

static bool is_guarded(View *view, int fd, const char *path, Standing *standing)
{
    const Keeper *keeper = view->keeper;
    if (!keeper || keeper->deletes->mode == DELETES_ALLOW)
        return false;
    if (ledger_look(keeper->ledger, fd, path, standing) < 0)
        return true;
    if (!S_ISREG(standing->state.mode) || standing->status.stat.st_nlink > 1)
        return false;
    autofd int successor = journalling_find_successor(view, &standing->status.id);
    if (successor >= 0)
        return false;
    ledger_judge(keeper->ledger, fd, standing);
    if (keeper->deletes->mode == DELETES_ALWAYS_ASK)
        return standing->worth != 0;
    if (!standing->worth && came_from_stash(keeper->deletes, path))
        standing->worth = RECORD_ONLY_COPY;
    /* Emptying it must not do, and most repositories have an empty file. */
    if (standing->worth != RECORD_ONLY_COPY || (!standing->is_users && standing->state.size == 0))
        return standing->worth == RECORD_ONLY_COPY;
    InGitState found = in_git_find(keeper->git, fd, &standing->state);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&keeper->deletes->lock);
    if (found == IN_GIT_STASHED)
        g_hash_table_add(keeper->deletes->stashed, g_strdup(path));
    return found == IN_GIT_NOT;
}

bool delete_gate_guards(View *view, int fd, const char *path)
{
    return is_guarded(view, fd, path, &(Standing){0});
}

static bool is_alive(const Burst *burst, gint64 pause)
{
    gint64 now = g_get_monotonic_time();
    return burst->files && now - burst->last_use < pause && now - burst->answered < LONGEST_BURST;
}

static Shown *find_shown(const Burst *burst, const char *path, const FileState *now)
{
    Shown *shown = burst->files ? g_hash_table_lookup(burst->files, path) : NULL;
    bool is_as_shown = shown && shown->state.inode == now->inode && shown->state.birth == now->birth &&
                       shown->state.size == now->size && shown->state.modified == now->modified;
    return is_as_shown ? shown : NULL;
}

int delete_gate_admit(View *view, int fd, const char *path)
{
    Standing standing = {0};
    if (!is_guarded(view, fd, path, &standing))
        return 0;
    DeleteGate *gate = view->keeper->deletes;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&gate->lock);
    Burst *burst = &gate->burst;
    const Shown *shown = find_shown(burst, path, &standing.state);
    /* Judging a large file, or waiting for the names lock, can itself take longer than a short pause. */
    if (!shown || !is_alive(burst, shown->is_awaited ? LONG_PAUSE : SHORT_PAUSE))
        return DELETE_MUST_ASK;
    g_hash_table_remove(burst->files, path);
    if (burst->is_approved)
        g_hash_table_remove(gate->stashed, path);
    burst->last_use = g_get_monotonic_time();
    return burst->is_approved ? 0 : -EPERM;
}

static Suspect find_suspect(View *view, const char *path)
{
    g_autoptr(GString) request = g_string_new(NULL);
    word_line_add_row(request, "suspect", path, NULL);
    g_autoptr(GPtrArray) rows = daemon_ask_at_length(view->keeper->daemon, request);
    GStrv words = rows && rows->len > 0 ? rows->pdata[0] : NULL;
    if (!words || g_strv_length(words) < 3)
        return (Suspect){0};
    return (Suspect){g_strdup(words[0]), g_strdup(words[1]), g_strdup(words[2]), g_strdupv(words + 3)};
}

typedef struct {
    View *view;
    GHashTable *files;
    GString *request;
} Listing;

static void list_file(Listing *listing, const char *path, const Standing *standing)
{
    if (g_hash_table_contains(listing->files, path))
        return;
    Shown shown = {standing->state, .is_awaited = g_hash_table_size(listing->files) == 0};
    g_hash_table_insert(listing->files, g_strdup(path), g_memdup2(&shown, sizeof shown));
    g_autofree char *size = g_strdup_printf("%" G_GINT64_FORMAT, standing->state.size);
    word_line_add_row(listing->request, path, size, standing->worth == RECORD_ONLY_COPY ? "only" : "other",
                      NULL);
}

static int list_entry(const WalkEntry *entry, void *data)
{
    Listing *listing = data;
    if (g_hash_table_size(listing->files) >= MAX_FILES)
        return -ENOSPC;
    if (path_rules_classify(listing->view->rules, entry->path) != PATH_ORDINARY)
        return 0;
    if (S_ISDIR(entry->type))
        return bare_repository_is(entry->folder, entry->name) || walk_into(entry, list_entry, data) != -ENOSPC
                   ? 0
                   : -ENOSPC;
    Standing standing = {0};
    autofd int fd = store_open_beneath(entry->folder, entry->name, O_PATH);
    if (fd >= 0 && is_guarded(listing->view, fd, entry->path, &standing))
        list_file(listing, entry->path, &standing);
    return 0;
}

static void list_path(Listing *listing, const char *untrusted_path)
{
    int top = listing->view->worktree->fd;
    if (walk_folder(top, untrusted_path, list_entry, listing) == -ENOTDIR)
        list_entry(&(WalkEntry){top, untrusted_path, untrusted_path, .type = S_IFREG}, listing);
}

static bool names_path(const Suspect *suspect, const char *path)
{
    for (char **named = suspect->paths; named && *named; named++)
        if (!**named || dirs_below(*named, path))
            return true;
    return false;
}

static bool is_same(const char *first, const char *second)
{
    return g_strcmp0(first, second) == 0;
}

/* Whether the last answer holds for this file too. If not, `next` learns whether it goes on from there. */
static bool renew(DeleteGate *gate, const char *path, const FileState *state, Burst *next)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&gate->lock);
    Burst *burst = &gate->burst;
    if (!is_alive(burst, LONG_PAUSE))
        return false;
    bool is_sibling = burst->suspect.parent && is_same(burst->suspect.parent, next->suspect.parent) &&
                      is_alive(burst, LOOP_PAUSE);
    bool is_same_program = is_same(burst->suspect.process, next->suspect.process);
    Shown *shown = find_shown(burst, path, state);
    if (!shown || !(is_same_program || (burst->is_loop && is_sibling))) {
        next->is_loop = is_sibling;
        return false;
    }
    shown->is_awaited = true;
    burst->last_use = g_get_monotonic_time();
    return true;
}

static bool is_answered(DeleteGate *gate, const char *path, const FileState *state)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&gate->lock);
    return find_shown(&gate->burst, path, state) && is_alive(&gate->burst, LONG_PAUSE);
}

static gboolean is_other_path(gpointer key, gpointer value, gpointer path)
{
    return !g_str_equal(key, path);
}

static int ask(View *view, const char *path)
{
    DeleteGate *gate = view->keeper->deletes;
    Standing standing = {0};
    autofd int fd = store_open_beneath(view->worktree->fd, path, O_PATH);
    if (fd < 0 || !is_guarded(view, fd, path, &standing))
        return 0;
    if (gate->mode == DELETES_ASK && !is_answered(gate, path, &standing.state)) {
        in_git_catch_up(view->keeper->git);
        if (!is_guarded(view, fd, path, &standing))
            return 0;
    }
    g_auto(Burst) next = {g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                          .suspect = find_suspect(view, path)};
    if (renew(gate, path, &standing.state, &next))
        return 0;

    bool is_named = !next.is_loop && names_path(&next.suspect, path);
    g_autoptr(GString) request = g_string_new(NULL);
    word_line_add_row(request, "delete", next.suspect.command ? next.suspect.command : "", NULL);
    Listing listing = {view, next.files, request};
    list_file(&listing, path, &standing);
    for (char **named = is_named ? next.suspect.paths : (char *[]){"", NULL}; *named; named++)
        list_path(&listing, *named);
    g_autoptr(GPtrArray) rows = daemon_ask_at_length(view->keeper->daemon, request);
    const char *answer = rows && rows->len > 0 ? ((GStrv)rows->pdata[0])[0] : NULL;
    if (is_same(answer, "first"))
        g_hash_table_foreach_remove(next.files, is_other_path, (char *)path);
    next.is_approved = is_same(answer, "first") || is_same(answer, "all");
    next.answered = next.last_use = g_get_monotonic_time();

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&gate->lock);
    Burst last = gate->burst;
    gate->burst = next;
    next = last;
    return 0;
}

int delete_gate_ask(View *view, const char *path)
{
    DeleteGate *gate = view->keeper->deletes;
    int result = -EPERM;
    if (g_atomic_int_add(&gate->waiting, 1) < MAX_WAITING) {
        g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&gate->asking);
        result = ask(view, path);
    }
    g_atomic_int_add(&gate->waiting, -1);
    return result;
}
