/* The paths at which the shadow stands in for the worktree because the guest changed something that it may
 * not change on the host: a protected path, or the name that would complete a bare repository. A cover holds
 * for all that is below it, and one with nothing in the shadow is a deletion.
 *
 * The daemon is told of those that are worth a prompt. Reading needs the names lock, and changing needs it
 * alone. */
#pragma once

#include "jaild/guard/view.h"

/* Whether `path` is covered, and whether the guest sees the shadow there for that or any other reason. */
bool covers_has(const View *view, const char *path);
bool covers_shadowed(const View *view, const char *path, PathClass class);

int covers_add(View *view, const char *path);
void covers_remove(View *view, const char *path);

/* Those strictly below the folder `path`, which may be "". */
GPtrArray *covers_below(const View *view, const char *path);

/* The folder `from` has become `to`. */
void covers_move(View *view, const char *from, const char *to);
