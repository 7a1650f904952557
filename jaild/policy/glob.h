/* Patterns as in .gitignore, level by level. Names come from the guest, so matching backtracks only to the
 * latest wildcard and cannot blow up. */
#pragma once

#include "common/base.h"

#define GLOB_ANY_FOLDERS "**"

/* One glob for each level, from the top. A trailing slash is dropped. */
GStrv glob_split_pattern(const char *pattern);

/* What is wrong with one level's glob, as a clause; or NULL. */
const char *glob_fault(const char *glob);

/* Whether the first `glob_count` globs match exactly the first `name_count` names. */
bool glob_levels_match(char **globs, guint glob_count, char **names, guint name_count);
