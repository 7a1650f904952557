/* Whether the host's repository has a file's bytes: in its index when the jail started, or in a commit that
 * has reached it since. Safe to use from any thread. */
#pragma once

#include "jaild/guard/daemon.h"

typedef struct InGit InGit;

InGit *in_git_new(Daemon *daemon);
void in_git_free(InGit *git);

/* `fd` may be an O_PATH. */
bool in_git_has(InGit *git, int fd, const FileState *state);

/* Waits until the commits that the guest has made so far are known. */
void in_git_catch_up(InGit *git);
