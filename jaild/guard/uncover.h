/* Takes a cover away once both sides have the same there: the user approved the change, the guest took it
 * back, or it only wrote what was there. The guest then sees the host's edits again. */
#pragma once

#include "jaild/guard/view.h"

/* Looks in a thread of its own, while there is any cover. */
GThread *uncover_start(View *view);
void uncover_stop(View *view, GThread *thread);
