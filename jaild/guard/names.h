/* Looking a name up, making one and removing one. Each call takes the names lock itself. */
#pragma once

#include "jaild/guard/place.h"

/* A node that the caller has a reference to, and its attributes as shown. */
typedef struct {
    Node *node;
    struct stat attributes;
} FoundName;

typedef struct {
    mode_t mode;             /* with the type */
    const char *link_target; /* for a symlink */
    Node *existing;          /* for a hard link */
    OpenFile **opened;       /* for a regular file that is to be left open */
    int open_flags;
} NewName;

/* A NULL parent is the root of the mount. */
int names_look_up(View *view, Node *parent, const char *untrusted_name, FoundName *found);
int names_make(View *view, Node *parent, const char *untrusted_name, const NewName *wanted, FoundName *found);
int names_remove(View *view, Node *parent, const char *untrusted_name, bool is_folder);
