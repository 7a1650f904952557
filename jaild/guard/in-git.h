/* Whether the host's repository has a file's bytes: committed when the jail started or since, or for the
 * moment in one of the guest's stashes. Safe to use from any thread. */
#pragma once

#include "jaild/guard/daemon.h"

typedef struct InGit InGit;

InGit *in_git_new(Daemon *daemon);
void in_git_free(InGit *git);

typedef enum {
    IN_GIT_NOT,
    IN_GIT_STASHED, /* the guest can drop it at any time */
    IN_GIT_COMMITTED,
} InGitState;

/* `fd` may be an O_PATH. */
InGitState in_git_find(InGit *git, int fd, const FileState *state);

/* Whether the index had this path when the jail started. No ignore rule holds for such a one. */
bool in_git_tracks(InGit *git, const char *path);

/* Waits until the commits that the guest has made so far are known. */
void in_git_catch_up(InGit *git);
