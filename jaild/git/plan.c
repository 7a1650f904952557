#include "jaild/git/plan.h"

Step plan_step(const char *base, const char *host, const char *guest, IsAncestor is_ancestor,
               gconstpointer data)
{
    if (g_strcmp0(host, guest) == 0)
        return STEP_AGREE;
    if (g_strcmp0(guest, base) == 0)
        return STEP_MOVE_GUEST;
    if (g_strcmp0(host, base) == 0)
        return STEP_MOVE_HOST;
    if (!is_ancestor || !host || !guest)
        return STEP_BOTH_CHANGED;
    /* One side has built on the other's new commits. A side that went back has none, and going forward
     * again would undo its reset. */
    if (is_ancestor(host, guest, data) && !(base && is_ancestor(host, base, data)))
        return STEP_MOVE_HOST;
    if (is_ancestor(guest, host, data) && !(base && is_ancestor(guest, base, data)))
        return STEP_MOVE_GUEST;
    return STEP_BOTH_CHANGED;
}
