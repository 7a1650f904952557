/* The changes to protected files that one prompt asks about, frozen. They come from the shadow, which the
 * guest writes, and from its commits. */
#pragma once

#include "jaild/files/host-side.h"

#define PROPOSAL_FILE_MAX ((size_t)256 << 10)

typedef struct {
    char *path;
    Entry version; /* as git would have it; MODE_ABSENT for a deletion */
    Entry attempt; /* what a denial holds for: a file that the guest writes anew is asked about anew */
    GBytes *before, *after; /* NULL for no file */
    mode_t old_mode;        /* with the type; 0 for none */
    bool is_commit;         /* it is only in a commit, so no file is written */
} ProposedChange;

typedef struct {
    GPtrArray *changes; /* of ProposedChange: deletions from the bottom up, and then the rest */
    char *exact;        /* a line for each, by which two proposals compare */
    GPtrArray *unfit;   /* sentences on what cannot be asked about */
} Proposal;

/* Changes whenever a proposal for these paths might. Reads no file. */
char *proposal_stamp(const HostSide *side, GHashTable *held);

/* `held` is the set of covered paths. Leaves out what the user has turned down. */
Proposal *proposal_freeze(const HostSide *side, GHashTable *held);
void proposal_free(Proposal *proposal);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Proposal, proposal_free)

/* What the host has at `path` now. False if that is too large, or neither a file, a symlink nor a folder. */
bool proposal_read_host(const HostSide *side, const char *path, mode_t *mode, GBytes **content);

/* Once the guest is gone: deletes its copies of what has reached the host. */
void proposal_drop_written(const HostSide *side, GHashTable *held);
