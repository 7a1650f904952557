/* The user's work that exists nowhere but in a journal. */
#pragma once

#include "jaild/journal/catalogue.h"

typedef struct {
    Record before; /* with its content, or a symlink's target */
    Record left;   /* the last record of its path */
} OnlyCopy;

/* Of OnlyCopy, oldest first: each only copy that the journal keeps, and each edit that an undo overwrote,
 * unless the same bytes are at its path again. A jail's own later versions of such a file do not count. */
GPtrArray *only_copies_find(const Journal *journal, GError **error);

/* Drops all else from a claimed journal. An undo then still restores them. */
bool only_copies_keep(const Journal *journal, const GPtrArray *copies, GError **error);
