/* The host's programs that we run. They are never looked for in the caller's PATH, which may lead into a
 * worktree that a guest can write. */
#pragma once

#include "common/base.h"

/* A package can set this at build time. */
#ifndef HOST_TOOLS_PATH
#define HOST_TOOLS_PATH                                                                 \
    "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin:/usr/libexec:/usr/lib:/usr/lib/qemu:" \
    "/run/current-system/sw/bin"
#endif

char *host_tools_find(const char *name, GError **error);

/* A copy of `environment` for one of these programs: no GIT_DIR or its kin, and no PATH entry that is
 * relative or inside `worktree` (which may be NULL). */
GStrv host_tools_environment(const char *const *environment, const char *worktree);
