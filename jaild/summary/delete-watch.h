/* Decides when the tracked files that a jail deletes are worth a notification. One call at a time. */
#pragma once

#include "audit-db/audit.h"
#include "jaild/folder.h"
#include "jaild/journal/catalogue.h"

#define DELETE_WATCH_MANY 10

typedef struct DeleteWatch DeleteWatch;

/* All are borrowed. */
DeleteWatch *delete_watch_new(const Journal *journal, const JailFolder *folder, Audit *audit,
                              const char *const *environment);

/* `before` is the BEFORE of a delete that succeeded. */
void delete_watch_add(DeleteWatch *watch, const Record *before);

/* About once a second. */
void delete_watch_tick(DeleteWatch *watch);

/* Tells what is untold, as the guest is gone and will put nothing back. Frees `watch`. */
void delete_watch_finish(DeleteWatch *watch);
