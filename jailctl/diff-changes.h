/* What `jailctl diff` shows of a journal. It never holds a hidden path, and never reads a file that has a
 * hidden name or one outside the worktree. */
#pragma once

#include "jaild/journal/present.h"

/* A side of a larger file is not compared. */
#define DIFF_FILE_LIMIT ((gint64)32 << 20)

typedef struct {
    int status;                 /* A, D, M, R or T, as in git */
    const Spot *before, *after; /* where it was and is, or NULL; `then` and `live` count */
    bool has_other_bytes;
    bool user_changed;
    const char *unseen; /* why its content is not shown, as a clause; or NULL */
    /* From diff_changes_compare(): */
    bool is_binary;
    guint added, removed;
    char *ids;     /* "ID..ID", for a binary patch */
    GString *body; /* the hunks or the binary patch, not yet safe to show; or NULL */
} FileChange;

/* Of FileChange, by path. A folder is among them only if it is empty or its mode changed. With `shows_mixed`,
 * the content of a file is shown even if the user has changed it too. With `splits_types`, a T is a D and an
 * A, as in a patch. */
GArray *diff_changes_list(Present *present, const char *const *paths, bool shows_mixed, bool splits_types);

/* Compares as many as fit in one run of git, and returns how many, or 0 on failure. */
guint diff_changes_compare(Present *present, FileChange *changes, guint count, bool encodes_binaries,
                           GError **error);

static inline const char *file_change_path(const FileChange *change)
{
    return (change->after ? change->after : change->before)->path;
}
void file_change_clear(FileChange *change);
