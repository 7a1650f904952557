/* The guest's changes to protected files, in the shadow or in its commits. A thread of its own waits until
 * they stand still, asks, and writes what is approved. A prompt outlives its jail. */
#pragma once

#include "jaild/files/host-side.h"

typedef struct Held Held;

Held *held_start(HostSide *side);

/* The guard has covered this path, or uncovered it. Both return once no proposal is being frozen. */
bool held_add(Held *held, const char *path);
void held_remove(Held *held, const char *path);

/* After the guard has ended and the commits are home. Asks about what is left, and gives up the caller's
 * hold. True if a prompt now waits: the thread then deals with the shadow's leftovers when that is answered.
 */
bool held_finish(Held *held, bool commits_are_home, GPtrArray *notices);
