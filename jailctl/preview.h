/* What the start of a jail would find in a project, without starting one. */
#pragma once

#include "common/project.h"
#include "jaild/explain/explain.h"

/* Adds to `rules` what git's settings and the worktree's links call for. Returns the hidden paths that exist.
 */
GStrv preview_paths(const Project *project, PathRules *rules, GError **error);

/* Adds a row for each git remote. */
bool preview_remotes(const Project *project, JsonArray *rows, GError **error);
