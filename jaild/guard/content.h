/* Opening a regular file and changing its bytes, within the quota and after the journal has the old ones.
 * Only content_adopt() may be called with the names lock. */
#pragma once

#include "jaild/guard/place.h"

/* `flags` are the guest's, as for open(). */
int content_open(View *view, Node *node, int flags, OpenFile **file);

/* For a file that the guest has just created. Takes `fd`. */
OpenFile *content_adopt(View *view, Node *node, int fd, int flags);
void content_close(View *view, OpenFile *file);

/* Returns the number of bytes written. */
int content_write(View *view, OpenFile *file, const char *untrusted_bytes, size_t length, off_t offset,
                  bool append);
int content_allocate(View *view, OpenFile *file, int mode, off_t offset, off_t length);
int content_truncate(View *view, OpenFile *file, off_t size);
