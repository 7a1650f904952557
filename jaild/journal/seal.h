/* The changes in a log that have begun and not ended. The guard is killed with its VM, so some never would.
 */
#pragma once

#include "jaild/journal/catalogue.h"

typedef struct OpenChanges OpenChanges;

OpenChanges *open_changes_new(void);
void open_changes_free(OpenChanges *changes);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OpenChanges, open_changes_free)

/* Takes each record in turn. For an AFTER it returns true and fills `before` with what that ends: the state
 * of its first BEFORE, and the flags of them all. */
bool open_changes_note(OpenChanges *changes, const Record *record, Record *before);

/* Ends them in the log, and turns kept links whose files stayed in the worktree into copies. A file that
 * has changed since is the user's, and gets no AFTER. What an undo began is left to that undo. */
bool open_changes_seal(OpenChanges *changes, const Journal *journal, GError **error);
