/* The bytes that a journal keeps, beside those in its worktree. No symlink is followed. */
#pragma once

#include "jaild/journal/catalogue.h"

char *kept_path(const Journal *journal, const char *content);

/* False also if either cannot be read. */
bool kept_is_in_worktree(const Journal *journal, const char *content, const char *path);

/* Whether nothing is at `path` in the worktree. */
bool kept_path_is_missing(const Journal *journal, const char *path);
