/* Reads one settings file into sections, keys and values, whatever editor saved it. It knows no key.
 * The file may be hostile: its size is capped, and what an error quotes from it is escaped and short. */
#pragma once

#include "common/base.h"

typedef struct {
    int line;
    char *section;
    char *key;   /* NULL for the line that opens the section */
    char *value; /* as written, with its quotes and any comment; see config-value.h */
} ConfigEntry;

typedef enum {
    CONFIG_FOLLOW_LINK,
    CONFIG_REFUSE_LINK,
} ConfigLinks;

/* Sets `*content` to NULL if there is no such file. Only a regular file is read. */
bool config_file_read(const char *path, ConfigLinks links, GBytes **content, GError **error);

/* The ConfigEntry list of `content`, in order. Errors start with "PATH:LINE: ". */
GPtrArray *config_file_parse(const char *path, GBytes *content, GError **error);
