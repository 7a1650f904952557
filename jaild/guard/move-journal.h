/* The journal's records around a rename within a store, which changes every path below a folder. */
#pragma once

#include "jaild/guard/journalling.h"
#include "jaild/guard/place.h"

typedef struct {
    Noted from, to;
    GPtrArray *below; /* the other paths that have a BEFORE */
} NotedMove;

/* move_journal_after() must follow, whatever this returns. */
int move_journal_before(View *view, const Place *from, const Place *to, bool exchanges, NotedMove *move);

/* `result` is that of the rename, and is returned. */
int move_journal_after(View *view, NotedMove *move, int result);
