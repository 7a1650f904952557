/* Settles which of a worktree's paths are private, as a jail starts. It blocks. */
#pragma once

#include "common/project.h"
#include "jaild/policy/path-rules.h"

/* After the survey. Puts the private rules in force, but for the paths that git tracks: the guest's work on
 * those must reach the host. Takes what is private out of `hidden`, the survey's list. `environment` is the
 * user's, and `notices` may be NULL. */
bool private_paths_settle(const Project *project, const char *const *environment, const IgnoreRules *ignores,
                          PathRules *rules, GStrv hidden, GPtrArray *notices, GError **error);
