/* Copies of regular files from one store to another, within the quota. */
#pragma once

#include "jaild/guard/place.h"

/* Puts a copy of `original` at `to`, whole or not at all, and returns it, open. `flags` are those of
 * renameat2(). EXDEV for a file that is too large to make every other name wait. Needs the names lock alone.
 */
int copy_put(View *view, const Target *original, const Place *to, unsigned flags);

/* Makes a node of a protected file stand for a copy in the shadow, which the guest may change. The first
 * needs the names lock alone. The second is for a caller that shares it, and gives it back shared. */
int copy_up(View *view, Node *node);
int copy_up_while_following(View *view, Node *node);
