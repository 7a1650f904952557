/* Bounds how often a guest can make us go back to a source: three times at once, then once in 15 seconds. */
#pragma once

#include "common/base.h"

/* Starts as zeros. */
typedef struct {
    gint64 full_at;
} Throttle;

/* Takes a turn if there is one. `now` is by the monotonic clock. */
bool throttle_take(Throttle *throttle, gint64 now);
