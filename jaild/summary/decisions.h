/* What a jail asked and was refused, from the audit log. Each text is safe to show, and NULL if there is
 * none.
 */
#pragma once

#include "common/base.h"

typedef struct {
    char *requests; /* "2 approved, 1 denied" */
    char *hosts;
} Decisions;

/* Of the rows after `first_row`. */
Decisions decisions_read(const char *jail, gint64 first_row);

void decisions_clear(Decisions *decisions);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Decisions, decisions_clear)
