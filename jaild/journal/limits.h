/* The limits on all ended journals together. docs/journal-limits.md has the rules. */
#pragma once

#include "jaild/journal/catalogue.h"

#define LIMITS_EMPTY_JOURNALS 20

/* What it takes on the disk. */
guint64 limits_size_of(const Journal *journal);

/* Whether it is past a limit, and now holds nothing but only copies. */
bool limits_have_trimmed(const Journal *journal);

/* Removes or trims what is past them. Blocks. */
void limits_apply(void);

/* The same in the background. */
void limits_apply_soon(void);
