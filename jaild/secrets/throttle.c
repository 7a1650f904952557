#include "jaild/secrets/throttle.h"

#define BURST 3
#define INTERVAL (15 * G_TIME_SPAN_SECOND)

bool throttle_take(Throttle *throttle, gint64 now)
{
    gint64 full_at = MAX(throttle->full_at, now) + INTERVAL;
    if (full_at - now > BURST * INTERVAL)
        return false;
    throttle->full_at = full_at;
    return true;
}
