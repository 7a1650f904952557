/* A path's class depends on the folders above it, so what is done to a folder is judged by all it holds. */
#pragma once

#include "jaild/guard/place.h"

/* Whether `moved` may go to the path `to` in the same store. EPERM if that would expose or carry off
 * something of the host's. EXDEV if it would only carry ordinary files or the
 * guest's own across the line between the stores, which a copy can do. */
int move_check(View *view, const Target *moved, const char *to);

/* Whether the guest may close `folder` to its owner. Not if it holds something hidden or protected: the next
 * survey could not see that. */
int move_check_closing(View *view, const Target *folder);
