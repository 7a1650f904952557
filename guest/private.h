/* Puts private folders and package caches on the guest's own disk. If that fails the jail still works: the
 * guard keeps what lands at a private path off the host. */
#pragma once

#include "common/base.h"

/* Before the worktree is mounted, which may lie in a cache. Takes the arguments of `prepare`. */
void private_open_disk(GVariant *arguments);

/* After it, and last: the calling thread's children are intercepted from now on. */
void private_start(const char *worktree);

/* Before each command. Returns a sentence for its user, or NULL. */
const char *private_begin_command(void);

/* Calls `done` in the main loop once all that was written so far would survive the VM's end. */
void private_flush(GSourceFunc done, gpointer data);
