/* Git's ids for content, worked out without git. `id_length` is 40 for SHA-1 and 64 for SHA-256. */
#pragma once

#include "common/base.h"

char *blob_id_of(const char *bytes, size_t length, size_t id_length);

/* The ids that git may have given these bytes: with core.autocrlf it drops carriage returns. */
GStrv blob_ids_of(const char *bytes, size_t length, size_t id_length);

/* The same for a regular file. NULL if it cannot be read, or is too large to be worth it. */
GStrv blob_ids_of_file(int fd, size_t id_length);
