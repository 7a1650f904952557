/* What a jail did to the worktree's files. Each text is safe to show, and NULL if there is none. */
#pragma once

#include "jaild/journal/history.h"
#include "jaild/policy/path-rules.h"

typedef struct {
    char *counts;   /* "3 added, 1 deleted; 20 ignored" */
    char *runnable; /* the names of those that the host may run */
    char *lost;     /* the names of only copies that were emptied, replaced or deleted */
} ChangedFiles;

/* `lost` has the FileState of each such only copy, and its path at the time: NULL if that was a name that an
 * editor gave it while saving. Any that is back is left out. It is used up. */
ChangedFiles changed_files_describe(const Journal *journal, const JournalHistory *history, GHashTable *lost);

void changed_files_clear(ChangedFiles *files);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ChangedFiles, changed_files_clear)
