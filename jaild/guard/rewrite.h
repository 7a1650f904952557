/* Installers write protected files anew, usually with the bytes that are there already. Such a rewrite is
 * compared with the host's file, which is open for reading only, and succeeds if it would change nothing. */
#pragma once

#include "jaild/guard/store.h"

typedef struct Rewrite {
    off_t matched; /* how much has been written, with no gap, since the file was to be emptied */
} Rewrite;

int rewrite_compare(Rewrite *rewrite, int fd, const char *untrusted_bytes, size_t length, off_t offset);
int rewrite_truncate(Rewrite *rewrite, int fd, off_t size);

/* EPERM until all of the file has been written. */
int rewrite_check_complete(const Rewrite *rewrite, int fd);
