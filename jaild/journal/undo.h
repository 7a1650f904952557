/* Puts a worktree and its repository back as they were at a point in a journal. An undo is journalled like
 * any change, step by step and each step before it is taken, so it can be cut short, run again and undone.
 *
 * The jail may be running. No symlink is followed, and these calls block. */
#pragma once

#include "jaild/journal/history.h"

typedef struct {
    gint64 since; /* microseconds since the epoch; 0 for the jail's start */
    const char *const
        *paths;   /* in the worktree, each with all below it; NULL for all, and for git's refs too */
    bool is_redo; /* take back the latest undo; `since` is ignored */
    bool force;   /* also what the user has changed since */
} UndoRequest;

typedef enum {
    UNDO_RESTORE, /* it is missing */
    UNDO_REVERT,
    UNDO_REMOVE,
    UNDO_MOVE_REF, /* a ref, HEAD or the index */
} UndoAction;

/* Its text is not yet safe to show. */
typedef struct {
    UndoAction action;
    char *name;
    char *detail;   /* or NULL */
    char *obstacle; /* why it is left as it is, as a clause; or NULL */
    bool is_folder;
    bool is_hidden;    /* a file of the host's that the jail could not see */
    bool user_changed; /* with no obstacle, it is forced */
} UndoItem;

void undo_item_clear(UndoItem *item);

typedef struct Undo Undo;

/* Changes nothing. Until it is freed, no other undo of this journal can be planned. Borrows `journal`. */
Undo *undo_plan(const Journal *journal, const UndoRequest *request, GError **error);
void undo_free(Undo *undo);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Undo, undo_free)

/* Of UndoItem. Empty if all is as it was. */
const GPtrArray *undo_items(const Undo *undo);

/* Once. An item that fails, or has changed since the plan, gets an obstacle, and the rest go ahead. Fails
 * only if it could not start. */
bool undo_apply(Undo *undo, GError **error);
