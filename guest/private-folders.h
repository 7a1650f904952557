/* The private folders: each lies in KEPT_FOLDER, and is mounted on an empty folder of its name in the
 * worktree, which the guard keeps off the host. Any thread may call these.
 *
 * An `int` result is zero or an errno. */
#pragma once

#include "common/base.h"

/* A name in a folder. */
typedef struct {
    int folder;
    char *name;
} Spot;

/* Mounts those that an earlier jail left, where they are still private and their parent exists. */
bool private_folders_restore(const char *worktree, bool (*is_private)(const char *path), GError **error);

/* Relative to the worktree, or NULL if the spot is not directly on the worktree's mount. */
char *private_folders_path(const Spot *spot);

bool private_folders_has(const Spot *spot);

/* As mkdir, rmdir and rename. */
int private_folders_make(const Spot *spot, mode_t mode);
int private_folders_remove(const Spot *spot);
int private_folders_move(const Spot *from, const Spot *to, unsigned flags);

/* As the rename of a folder that is not private. It is copied, and then deleted. */
int private_folders_adopt(const Spot *from, const Spot *to, unsigned flags);

/* Notes where each is now, as a parent may have been renamed, and has git ignore it. Mounts again what the
 * kernel has dropped, as it does when a lookup of a parent fails. */
void private_folders_review(void);
