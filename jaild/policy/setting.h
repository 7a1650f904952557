/* One key with a checked value, and where it came from. */
#pragma once

#include "jaild/policy/keys.h"

typedef enum {
    LAYER_TEAM,
    LAYER_PROFILE,
    LAYER_USER,
    LAYER_PROJECT,
    LAYER_FLAGS,
} Layer;

typedef struct {
    const Key *key;
    Layer layer;
    char *label; /* the canonical name of its section, if that takes one */
    char *name;
    char *origin;   /* "FILE:LINE" or "--KEY"; NULL for a default */
    guint64 number; /* a count, bytes, seconds, or the index of a choice */
    char *text;     /* a name, a word, or free text */
    GStrv patterns;
} Setting;

void setting_free(Setting *setting);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Setting, setting_free)

/* For a key with a single value. */
Setting *setting_from_default(const Key *key);

/* From KEY=VALUE, for a key of [jail]. */
Setting *setting_from_flag(const char *flag, GError **error);

/* From one value of --allow. */
Setting *setting_from_allow_flag(const char *written, GError **error);

/* Appends a file's settings, and to `notices` what may not be read as it was meant. */
bool settings_from_file(const char *path, GBytes *content, Layer layer, GPtrArray *settings,
                        GPtrArray *notices, GError **error);

/* `name` is "" for a section's heading. */
bool setting_is(const Setting *setting, const char *section, const char *name);

/* Whether `setting` gives a jail more than `other`, a setting of the same key, does. */
bool setting_widens(const Setting *setting, const Setting *other);

/* The whole value, safe to show. */
char *setting_format(const Setting *setting);

/* "[jail]" or "[secret staging]". */
char *setting_heading(const Setting *setting);
