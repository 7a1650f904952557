/* [files] read-only: the folders that a jail sees beside its worktree. */
#pragma once

#include "jaild/policy/section.h"

/* A WordCheck: absolute, with ~ and backslashes spelled out. */
char *read_only_check_word(const char *untrusted_word, GError **error);

/* Adds the folders of `files`, which may be NULL, to `policy->read_only`: a folder before those in it. Fails
 * for one that must not be shared with a jail on `worktree`. */
bool read_only_build(Policy *policy, const Section *files, const char *worktree, GError **error);

void read_only_folder_free(gpointer data);

/* The rules that hold in each folder: all that hides, and no `show` but the built-in ones. */
PathRules *read_only_rules(const Policy *policy);

/* The one that holds the absolute `path`, or NULL. Sets `*below` to the rest of the path. */
const ReadOnlyFolder *read_only_find(const Policy *policy, const char *path, const char **below);
