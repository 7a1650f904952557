/* One key with a checked value, and where it came from. */
#pragma once

#include "jaild/policy/keys.h"

typedef struct {
    const Key *key;
    char *name;
    char *origin;   /* "FILE:LINE" or "--KEY"; NULL for a default */
    guint64 number; /* a count, bytes, seconds, or the index of a choice */
    char *text;     /* a name, or a variable's value */
    GStrv patterns;
} Setting;

void setting_free(Setting *setting);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Setting, setting_free)

/* For a key with a single value. */
Setting *setting_from_default(const Key *key);

/* From KEY=VALUE, for a key of [jail]. */
Setting *setting_from_flag(const char *flag, GError **error);

/* Appends a file's settings, and to `notices` what may not be read as it was meant. */
bool settings_from_file(const char *path, GBytes *content, GPtrArray *settings, GPtrArray *notices,
                        GError **error);

/* Whether `setting` gives a jail more than `other`, a setting of the same key, does. */
bool setting_widens(const Setting *setting, const Setting *other);

/* The whole value, safe to show. */
char *setting_format(const Setting *setting);
