/* What each file of a tree holds, and the record of the tree that an action was last approved on. */
#pragma once

#include "common/base.h"

#define MANIFEST_FORMAT 1
#define MANIFEST_DIGEST_BYTES 32

typedef struct {
    unsigned mode;   /* as in git: MODE_FILE, MODE_PROGRAM or MODE_LINK */
    bool has_digest; /* a commit's files have only `blob` */
    guint8 digest[MANIFEST_DIGEST_BYTES];
    char *blob;      /* git's id for the content, if a commit has it at this path; or NULL */
    GBytes *content; /* kept for a later diff where git does not have it; or NULL */
} ManifestEntry;

/* Path to ManifestEntry. */
typedef GHashTable Manifest;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Manifest, g_hash_table_unref)

Manifest *manifest_new(void);
ManifestEntry *manifest_add(Manifest *manifest, const char *path, unsigned mode);

bool manifest_same_content(const ManifestEntry *first, const ManifestEntry *second);

/* Whether a path changed between two trees. NULL is a file that is absent. */
bool manifest_differs(const ManifestEntry *before, const ManifestEntry *after);

/* `project` is a project's identity. */
bool manifest_save(Manifest *manifest, const char *project, const char *action, GError **error);

/* NULL if there is none that this version can read. `saved` is in microseconds since the epoch. */
Manifest *manifest_load(const char *project, const char *action, gint64 *saved);
