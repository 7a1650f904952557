/* A file's attributes as the guest sees and sets them. All files belong to the guard's own user. */
#pragma once

#include "jaild/guard/place.h"

typedef struct {
    bool sets_mode, sets_owner, sets_size;
    mode_t mode;
    uid_t user;
    gid_t group;
    off_t size;
    struct timespec times[2]; /* as for utimensat() */
} AttributeChange;

/* The permission bits of `mode` that a file of `type` may have on the host. */
mode_t attributes_safe_mode(mode_t type, mode_t mode);

struct stat attributes_shown(const Node *node, const FileStatus *status);

/* These take the names lock. A NULL node is the root of the mount. `file` may be NULL. */
int attributes_get(View *view, const Node *node, struct stat *shown);
int attributes_set(View *view, Node *node, OpenFile *file, const AttributeChange *untrusted_change);
