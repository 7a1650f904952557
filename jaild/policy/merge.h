/* The layers of settings, while they are put together. For policy.c and review.c. */
#pragma once

#include "jaild/policy/section.h"

typedef struct Slot Slot;

typedef struct {
    Policy *policy;
    GPtrArray *settings;   /* owns every Setting */
    Slot *slots;           /* one for each of policy_keys */
    GHashTable *variables; /* name to Setting */
    Sections *sections;
} Merge;

Merge merge_from_defaults(void);
void merge_clear(Merge *merge);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Merge, merge_clear)

/* Appends the file's settings to `merge->settings`, and applies none. */
bool merge_read_file(Merge *merge, const char *path, Layer layer, GBytes **content, GError **error);

bool merge_apply(Merge *merge, const Setting *setting, GError **error);

/* Reads and applies all that comes before the project's file. */
bool merge_own_files(Merge *merge, const PolicySources *sources, GError **error);

/* For a key with a default: the setting in force. Otherwise NULL. */
const Setting *merge_current(const Merge *merge, const Key *key);

/* The setting itself, or the team's if that is tighter. */
const Setting *merge_capped(const Merge *merge, const Setting *setting);

bool merge_widens(const Merge *merge, const Setting *setting);

/* The secrets (Section) that no action lists now, but one did in a content of the project's file that the
 * user has trusted, unless they have trusted `content` (or NULL) since. Changing or deleting the file, or
 * going back to an old version, must not be enough to hand them to ordinary jails. */
GPtrArray *merge_find_released(const Merge *merge, const char *project, GBytes *content);

/* Puts the single values and the variables in `merge->policy`. */
bool merge_store(Merge *merge, GError **error);
