/* What to do about one ref, given its value when both sides last agreed and its value on each now. Pure. */
#pragma once

#include "common/base.h"

typedef enum {
    STEP_AGREE,      /* nothing to do */
    STEP_MOVE_HOST,  /* only the guest changed it */
    STEP_MOVE_GUEST, /* only the host changed it */
    STEP_BOTH_CHANGED,
} Step;

typedef bool (*IsAncestor)(const char *ancestor, const char *descendant, gconstpointer data);

/* NULL is a ref that does not exist. `is_ancestor` may be NULL for a ref that has no history. */
Step plan_step(const char *base, const char *host, const char *guest, IsAncestor is_ancestor,
               gconstpointer data);
