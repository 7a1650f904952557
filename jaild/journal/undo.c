#include "jaild/journal/undo.h"

#include <sys/file.h>

#include "jaild/git/undo-refs.h"
#include "jaild/journal/undo-steps.h"

struct Undo {
    const Journal *journal;
    bool is_redo;
    int lock;
    Present *present;
    Steps *steps;
    UndoRefs *refs;
    GPtrArray *items;
};

void undo_item_clear(UndoItem *item)
{
    g_free(item->name);
    g_free(item->detail);
    g_free(item->obstacle);
}

void undo_free(Undo *undo)
{
    if (!undo)
        return;
    g_ptr_array_unref(undo->items);
    undo_refs_free(undo->refs);
    g_clear_pointer(&undo->steps, steps_free);
    present_free(undo->present);
    fd_clear(&undo->lock);
    g_free(undo);
}

static bool lock(Undo *undo, GError **error)
{
    g_autofree char *path = journal_file(undo->journal, "undo.lock");
    if ((undo->lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600)) < 0)
        return fail_errno(error, "cannot open %s", path);
    return flock(undo->lock, LOCK_EX | LOCK_NB) == 0 ||
           fail(error, "another undo of %s is under way, or waits for an answer", undo->journal->name);
}

static bool find_start(const Journal *journal, const UndoRequest *request, gint64 *since, GError **error)
{
    *since = request->since;
    if (!request->is_redo)
        return true;
    g_autoptr(JournalHistory) marks = journal_history_read(journal, G_MAXINT64, error);
    return marks &&
           ((*since = marks->last_undo) || fail(error, "nothing of %s has been undone", journal->name));
}

Undo *undo_plan(const Journal *journal, const UndoRequest *request, GError **error)
{
    g_autoptr(Undo) undo = g_new(Undo, 1);
    *undo = (Undo){journal, request->is_redo, -1, .items = g_ptr_array_new()};
    gint64 since = 0;
    if (!lock(undo, error) || !find_start(journal, request, &since, error) ||
        !(undo->present = present_read(journal, since, true, error)))
        return NULL;
    undo->steps = steps_plan(undo->present, request);
    present_close_folders(undo->present);
    for (guint i = 0; i < undo->steps->steps->len; i++) {
        Step *step = undo->steps->steps->pdata[i];
        if (step->is_needed && step->is_chosen)
            g_ptr_array_add(undo->items, &step->item);
    }
    const JournalHistory *history = undo->present->history;
    bool moves_refs = !request->paths && (!request->is_redo || history->last_undo_moved_refs);
    if (moves_refs && !(undo->refs = undo_refs_plan(journal, history, request->force, undo->items, error)))
        return NULL;
    return g_steal_pointer(&undo);
}

const GPtrArray *undo_items(const Undo *undo)
{
    return undo->items;
}

static int mark(const Undo *undo, JournalWriter *writer, const char *word)
{
    /* A redo that is run again must go back to the same point. */
    if (undo->is_redo && g_str_equal(word, HISTORY_UNDO_BEGINS))
        return 0;
    return writer_append(writer, &(Record){RECORD_REF, .path = HISTORY_UNDO_MARK, .to = (char *)word});
}

bool undo_apply(Undo *undo, GError **error)
{
    bool has_work = false;
    for (guint i = 0; i < undo->items->len; i++)
        has_work |= !((UndoItem *)undo->items->pdata[i])->obstacle;
    if (!has_work)
        return true;
    g_autoptr(JournalWriter) writer = writer_open(undo->journal->path, JOURNAL_NO_LIMIT, error);
    int result = writer ? mark(undo, writer, HISTORY_UNDO_BEGINS) : 0;
    if (!writer || result < 0)
        return writer &&
               fail(error, "cannot write to the journal %s: %s", undo->journal->path, g_strerror(-result));
    steps_apply(undo->steps, writer);
    if (undo->refs)
        undo_refs_apply(undo->refs);
    mark(undo, writer, HISTORY_UNDO_ENDS);
    writer_sync(writer, NULL);
    return true;
}
