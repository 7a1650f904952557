#include "jaild/guard/move-journal.h"

#include <string.h>

#include "jaild/guard/walk.h"

typedef struct {
    const char *folder, *other;
    GHashTable *paths;
} Gathering;

static int gather(const WalkEntry *entry, void *data)
{
    const Gathering *gathering = data;
    g_hash_table_add(gathering->paths, g_strdup(entry->path));
    g_hash_table_add(gathering->paths,
                     g_strconcat(gathering->other, entry->path + strlen(gathering->folder), NULL));
    return walk_into(entry, gather, data);
}

static int gather_below(View *view, const Noted *top, const Noted *other, GHashTable *paths)
{
    return S_ISDIR(top->standing.state.mode) ? walk_folder(view->worktree->fd, top->path, gather,
                                                           &(Gathering){top->path, other->path, paths})
                                             : 0;
}

int move_journal_before(View *view, const Place *from, const Place *to, bool exchanges, NotedMove *move)
{
    *move = (NotedMove){.below = g_ptr_array_new_with_free_func(g_free)};
    g_autoptr(GHashTable) paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    int result = journalling_before(view, from->store, from->path, INTENT_NAME, &move->from);
    if (!move->from.path ||
        (result = journalling_before(view, to->store, to->path, exchanges ? INTENT_NAME : INTENT_REPLACE,
                                     &move->to)) < 0 ||
        (result = gather_below(view, &move->from, &move->to, paths)) < 0 ||
        (exchanges && (result = gather_below(view, &move->to, &move->from, paths)) < 0))
        return result;
    GHashTableIter all;
    g_hash_table_iter_init(&all, paths);
    for (void *path; g_hash_table_iter_next(&all, &path, NULL);) {
        if ((result = journalling_before(view, from->store, path, INTENT_NAME, &(Noted){0})) < 0)
            return result;
        g_ptr_array_add(move->below, g_strdup(path));
    }
    return 0;
}

int move_journal_after(View *view, NotedMove *move, int result)
{
    if (result == 0 && move->from.path)
        ledger_note_move(view->keeper->ledger, &move->from.standing.status.id, move->from.path);
    if (result == 0 && move->to.path && move->to.intent == INTENT_NAME)
        ledger_note_move(view->keeper->ledger, &move->to.standing.status.id, move->to.path);
    journalling_after(view, &move->from, result);
    journalling_after(view, &move->to, result);
    for (guint i = 0; i < move->below->len; i++)
        journalling_after(view, &(Noted){move->below->pdata[i], .intent = INTENT_NAME}, result);
    g_ptr_array_unref(move->below);
    return result;
}
