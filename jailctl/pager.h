/* The user's pager, for long output to a terminal. */
#pragma once

#include "common/base.h"

/* Sends standard output to $PAGER, or less. Returns 0, and changes nothing, if it is not a terminal or there
 * is no such program. None is looked for in `worktree`. */
GPid pager_start(const char *worktree);

/* Waits until the user leaves it. */
void pager_finish(GPid pager);
