/* Tracked files that a jail has deleted, and putting just those back. */
#pragma once

#include "jaild/journal/kept.h"

typedef struct {
    char *path;
    gint64 time;     /* of its delete's BEFORE */
    gint64 modified; /* as in FileState */
} DeletedFile;

GArray *deleted_files_new(void);

/* The topmost missing folder above `path`, or NULL. */
char *deleted_path_folder(const Journal *journal, const char *path);

/* Gives each file that is still missing what it held when it was deleted. Returns how many that were, and
 * puts a line in `problems` for each that it could not restore, or only in an older version. Blocks. */
guint deleted_files_restore(const Journal *journal, GArray *files, GPtrArray *problems);
