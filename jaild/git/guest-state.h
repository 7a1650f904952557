/* Reads the guest's git directory as data, and imports its objects into quarantine.
 *
 * The guest controls every byte there. Git reads it only in a sandbox and under our configuration; the few
 * files that we read ourselves are bounded, and only checked names and ids come out. */
#pragma once

#include "jaild/git/stores.h"

#define GUEST_STATE_MAX_EXTRAS 500

typedef struct {
    Refs *refs;       /* HEAD, branches, tags and remote-tracking refs */
    char *index_tree; /* NULL while the index has conflicts */
    Ids *stashes;
    Ids *detached;          /* the heads of nested worktrees that are on no branch, and of a merge */
    Refs *upstreams;        /* "branch.NAME.remote" and "branch.NAME.merge" to their unchecked values */
    const char *unfinished; /* "rebase", "merge" and so on, or NULL */
    bool is_replaced;       /* not the repository that we made for it */
} GuestState;

/* "rebase", "merge" and so on, or NULL. */
const char *guest_state_unfinished(const char *shadow);

/* NULL with no error if the guest has no git directory any more. */
GuestState *guest_state_read(Stores *stores, GError **error);
void guest_state_free(GuestState *state);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GuestState, guest_state_free)
