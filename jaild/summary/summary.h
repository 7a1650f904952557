/* The lines that the user reads when a jail ends. They are worked out as its log grows, so that a long one
 * does not hold up the exit. */
#pragma once

#include "jaild/journal/catalogue.h"

typedef struct Summary Summary;

/* `journal` is borrowed. The jail's rows in the audit log come after `first_row`. */
Summary *summary_new(const Journal *journal, gint64 first_row);

/* Takes each record in turn. With an AFTER comes what it ends, as from open_changes_note(). */
void summary_note(Summary *summary, const Record *record, const Record *before);

/* Frees it, and returns lines that are safe to show; or NULL if the jail changed and asked nothing. */
char *summary_finish(Summary *summary);
