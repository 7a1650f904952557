/* Line-by-line differences between texts that a guest wrote, worked out by a confined git. */
#pragma once

#include "common/base.h"

typedef struct {
    GBytes *before, *after; /* with no NUL. A pair that lacks one is passed over */
    GPtrArray *lines;       /* the hunks, not yet safe to show; set by diff_compare() */
    guint added, removed;
} Diff;

void diff_clear(Diff *diff);

/* Leaves its working files in `scratch`, a folder that no guest can reach. Blocks. */
bool diff_compare(Diff *diffs, guint count, const char *scratch, GError **error);

/* Git's own output for the folders `before` and `after` in `scratch`. `option` is --text or --binary. */
GString *diff_folders(const char *scratch, const char *option, GError **error);
