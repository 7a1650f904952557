/* The commits that came home from a jail, by its journal's REF records. */
#pragma once

#include "common/project.h"
#include "jaild/journal/record.h"

typedef struct Commits Commits;

/* `project` is borrowed. `started` is the jail's start, in microseconds since the epoch. */
Commits *commits_new(const Project *project, gint64 started);
void commits_free(Commits *commits);

/* Both may run git. */
void commits_note(Commits *commits, const Record *ref);

/* "2 on main, 1 on fix (new)", or NULL if no branch moved. */
char *commits_describe(Commits *commits);
