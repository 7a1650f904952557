/* The shadow holds the guest's files at hidden and covered paths. Its folders at other paths are only
 * scaffolding: the guest never sees them, and they come, go and move with the worktree's folders. */
#pragma once

#include "jaild/guard/view.h"
#include "jaild/guard/walk.h"

/* As walk_folder(), but where there is no scaffolding there are just no entries. */
int shadow_walk(const View *view, const char *path, WalkVisitor visit, void *data);

/* Makes the scaffolding above `path`, and opens the folder that `path` is in. */
int shadow_make_parents(View *view, const char *path);

/* Removes the empty scaffolding at and below `path`. ENOTEMPTY if the guest sees an entry in it. */
int shadow_prune(View *view, const char *path);

bool shadow_has_folder(const View *view, const char *path);

/* Moves the scaffolding at `from`, with all that it holds. `flags` are those of renameat2(). */
int shadow_move(View *view, const char *from, const char *to, unsigned flags);
