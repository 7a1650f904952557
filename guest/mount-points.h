/* Mount points that can be renamed and removed like other folders. The kernel refuses that only within the
 * namespace that has the mount, so these calls are made from one that has not. */
#pragma once

#include "common/base.h"

/* Before the first mount_points_bind(). */
bool mount_points_prepare(GError **error);

/* Mounts `source` on `name` in `folder`. Returns a descriptor of the mount, which follows it, or -1. */
int mount_points_bind(const char *source, int folder, const char *name);

/* These return zero or an errno. Removing a mount point unmounts it. */
int mount_points_rename(int from_folder, const char *from, int to_folder, const char *to, unsigned flags);
int mount_points_remove(int folder, const char *name);

/* Of the mount that `name` in `folder` is on, or `folder` itself if `name` is "". Zero on failure. */
guint64 mount_points_id(int folder, const char *name);

/* Opens the folder `path` below `top`, through no link and no other mount. */
int mount_points_open(const char *top, const char *path);
