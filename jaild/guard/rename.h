/* Renaming: within a store, or for a regular file between the worktree and the shadow. */
#pragma once

#include "jaild/guard/place.h"

/* As renameat2(). Takes the names lock itself. */
int rename_entry(View *view, Node *from_parent, const char *untrusted_from, Node *to_parent,
                 const char *untrusted_to, unsigned flags);
