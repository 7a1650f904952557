/* Which files the guest's own git expects in the worktree. The host's git cannot say, as it does not always
 * follow the guest. Git runs confined and under our settings, from any thread. */
#pragma once

#include "jaild/folder.h"
#include "jaild/git/repo.h"

/* The guest's refs and objects, read-only. NULL if there can be no sandbox. */
Repo *guest_files_open_view(const JailFolder *jail);

/* Changes whenever its index does, and is 0 while git is at work on that. */
guint64 guest_files_stamp(const JailFolder *jail);

/* The set of paths in its index and, unless a merge or the like is under way, in its HEAD. NULL if they
 * cannot be read. */
GHashTable *guest_files_list(const JailFolder *jail);
