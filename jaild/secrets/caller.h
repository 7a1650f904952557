/* The user who started a jail, as the sources of its secrets see them. The guest can write the worktree, so
 * nothing here leads a program into it. */
#pragma once

#include "jaild/sandbox/process.h"

typedef struct {
    GStrv environment; /* without the variables that point into the worktree, such as a PYTHONPATH */
    char *home;
    char *worktree; /* or NULL */
    int cancel;     /* borrowed; as in ProcessBounds */
} Caller;

Caller *caller_new(const char *const *environment, const char *worktree);
void caller_free(Caller *caller);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Caller, caller_free)

/* NULL if the variable is not set or is empty. */
const char *caller_variable(const char *const *environment, const char *name);

/* The absolute form of a path that starts with "~/" or is relative to the home folder. */
char *caller_path(const Caller *caller, const char *path);

/* Whether an absolute path lies in the worktree, by its name or through a link. */
bool caller_is_in_worktree(const Caller *caller, const char *path);

/* The program that a shell would run for `word`, or NULL. */
char *caller_find_program(const Caller *caller, const char *word);

/* Runs a program in the home folder, for as long as a person may need to type a passphrase. Fails if the
 * program lies in the worktree. The error completes "cannot run X: ". */
ProcessResult *caller_run(const Caller *caller, const char *const *argv, GError **error);
