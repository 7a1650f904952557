/* Repeats the host's changes to the worktree in a way that changes nothing, so that this kernel tells its
 * file watchers of them. */
#pragma once

#include "common/base.h"

/* Takes the paths, which are escaped words. Does not wait: a folder can be locked for as long as a prompt. */
void echo_changes(char *owned_paths);
