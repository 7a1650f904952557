/* From what the guest names to what is on the host. Every operation starts here, with the names lock held,
 * and the rules are applied afresh each time: nothing that the kernel remembers is taken as a permission. */
#pragma once

#include "jaild/guard/view.h"

/* A file that exists. */
typedef struct {
    int fd;
    FileStatus status;
    char *path; /* NULL if no name leads to it */
    PathClass class;
    bool borrowed;  /* the host moved or deleted it, and it was reached by one of the guest's open files */
    bool is_frozen; /* it has no path, and may only be read */
} Target;
#define TARGET_INIT ((Target){.fd = -1})

/* A name in a folder, where there may or may not be a file. */
typedef struct {
    Node *parent;
    const char *name;
    char *path;
    PathClass class;
    const Store *store;
    int folder; /* negative while the shadow has no such folder */
} Place;
#define PLACE_INIT ((Place){.folder = -1})

void target_clear(Target *target);
void place_clear(Place *place);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Target, target_clear)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Place, place_clear)

/* ESTALE if the file is no longer where it was seen. */
int target_find(View *view, const Node *node, Target *target);

/* Whether the guest may read the content, and whether it may change content or attributes. */
int target_admit_read(View *view, const Target *target);
int target_admit_change(View *view, const Target *target);

/* Whether it is a protected file of the host's, so that a change must go to a copy. */
bool target_needs_copy(const View *view, const Target *target);

/* Whether the guest sees nothing in this folder, because it is a bare repository of the host's. */
bool target_is_sealed(const View *view, const Target *target);

/* Whether the worktree's `path` lies in such a folder. */
bool place_is_in_bare_repository(const View *view, const char *path);

/* EPERM in a sealed folder, and for what a screen hides. */
int place_find(View *view, Node *parent, const char *untrusted_name, Place *place);

/* Opens what is at the place. */
int place_open(const Place *place, Target *target);

/* Whether the guest may take away what is at the place, and whether it may put a file of `type` there. */
int place_admit_removal(const Place *place);
int place_admit_arrival(const View *view, const Place *place, mode_t type);

/* Whether a change at the place must stay off the host, and so needs place_cover() first. */
bool place_needs_cover(const View *view, const Place *place, bool arrives);

/* From now on the place is in the shadow, and what the host has there is out of the guest's sight. */
int place_cover(View *view, Place *place);

/* Makes sure that `place->folder` exists. */
int place_prepare(View *view, Place *place);

/* Does the bookkeeping for `removed`, which was at the place until it was deleted or replaced. */
void place_note_removal(View *view, const Place *place, Target *removed, bool is_in_journal);
