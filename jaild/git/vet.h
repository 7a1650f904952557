/* A commit is a way round the guard: the user's next checkout or stash would write what it holds. So before
 * a host ref or the host's index moves, its changes face the guard's rules. */
#pragma once

#include "jaild/git/changes.h"
#include "jaild/git/stores.h"

/* Why the host must not take this change to `path`, as a clause ("changes the protected file X"), or NULL. */
char *vet_change(const Stores *stores, const PathRules *rules, const char *path, const Change *change);

/* Fails with such a clause unless the host's checkout may move between these commits or trees. What only
 * lacks the user's approval is added to the wants in `stores->consent`. */
bool vet_checkout(const Stores *stores, const PathRules *rules, const char *from, const char *to,
                  GError **error);

/* The same for a ref that is not checked out. It may also hold what the history that it forks from held. */
bool vet_ref(const Stores *stores, const PathRules *rules, Refs *host_refs, const char *tip, GError **error);

/* A rebase replays each commit, so those that are new to the host may hold no special file but `tip`'s own.
 */
bool vet_history(const Stores *stores, const PathRules *rules, Refs *host_refs, const char *tip,
                 GError **error);

bool vet_stash(const Stores *stores, const PathRules *rules, const char *stash, GError **error);
