/* Folders that git takes for a git directory whatever they are called: those with HEAD, objects and refs,
 * or with HEAD and commondir. Git run in one obeys its `config`, which can start programs.
 *
 * Only the presence of the names counts, so no later change of content, mode or link target matters. */
#pragma once

#include "jaild/guard/store.h"

/* Whether `path` beneath `root` is one. */
bool bare_repository_is(int root, const char *path);

/* Whether the worktree's folder `path` is one or is in one. The top is none while it has a `.git`. */
bool bare_repository_covers(int worktree, const char *path);

/* Whether `folder` would be one with an entry called `name`. */
bool bare_repository_completed_by(int folder, const char *name);

/* Whether it could, given the other parts. */
bool bare_repository_has_part_named(const char *name);
