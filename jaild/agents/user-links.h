/* Following the links that the user made, and not those that a guest or a stranger's repository brought. */
#pragma once

#include "common/base.h"

/* The canonical form of the absolute `path`, which need not exist. It fails at a link that lies in a worktree
 * that was ever jailed, and at one that leads out of the git checkout that it lies in. A checkout that holds
 * `own_folder` is the user's own, and does not count. */
char *user_links_follow(const char *path, const char *own_folder, GError **error);
