/* A folder's entries as the guest sees them: the host's that are not hidden, and the shadow's that are.
 * They are read in one go, so that positions stay valid while entries are being deleted. */
#pragma once

#include "jaild/guard/place.h"

typedef struct {
    char *name;
    guint64 number;
    mode_t type;
} ListedEntry;

typedef struct FolderListing FolderListing;

FolderListing *listing_new(void);
void listing_free(FolderListing *listing);

/* Reads the folder afresh. Takes the names lock itself. A NULL node is the root of the mount. */
int listing_read(FolderListing *listing, View *view, const Node *node);

bool listing_is_read(const FolderListing *listing);

/* NULL past the end. */
const ListedEntry *listing_entry(const FolderListing *listing, guint64 position);
