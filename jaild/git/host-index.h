/* Makes the host's index follow the guest's. The worktree is shared, so no file is touched. */
#pragma once

#include "jaild/git/changes.h"
#include "jaild/git/stores.h"

/* Each is a commit or a tree in quarantine. */
typedef struct {
    const char *old_head, *new_head;
    const char *old_index, *new_index; /* the guest's, when last followed and now */
    Changes *echoed;                   /* paths that the guest reset only to follow the user */
} IndexMove;

/* Sets each path that either pair changes, but leaves what the user has staged since. Fails, with nothing
 * changed, if the user has staged a path that the move of HEAD changes. */
bool host_index_follow(const Stores *stores, const PathRules *rules, const IndexMove *move, GError **error);

/* From a commit or tree in quarantine to the host's index. */
Changes *host_index_compare(const Stores *stores, const char *tree, GError **error);
