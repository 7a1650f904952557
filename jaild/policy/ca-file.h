/* Reads the certificates that a ca-file key names. */
#pragma once

#include "common/base.h"

/* The certificates in PEM, and nothing else that the file holds. It must lie outside `worktree` (which may be
 * NULL), where a guest could change it. */
char *ca_file_read(const char *path, size_t max_kib, const char *worktree, GError **error);
