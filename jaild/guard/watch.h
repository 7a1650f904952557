/* The guest's kernel tells its file watchers only of the guest's own changes. So the guard watches the
 * folders that the guest knows, and has the daemon pass on what the host changes in them. Safe to use from
 * any thread. */
#pragma once

#include "jaild/guard/view.h"

typedef struct Watch Watch;

/* NULL if the user has no inotify instance left. Needs `view->keeper`. */
Watch *watch_start(View *view);
void watch_stop(Watch *watch);

/* The guest has looked up or made the folder `id`, which is at `path`. */
void watch_add(Watch *watch, const FileId *id, const char *path);

/* What inotify is about to report for `path` is the guest's doing. */
void watch_expect(Watch *watch, const char *path);
