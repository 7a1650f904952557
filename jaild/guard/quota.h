/* The bound on what the guest adds to the host's disk. Room is reserved for the worst case before a change,
 * and settled afterwards by the blocks that the filesystem reports. Safe to use from any thread. */
#pragma once

#include "jaild/guard/store.h"

#include <sys/statvfs.h>

/* Also the price of a name, which stands for its inode and its room in the folder. */
#define QUOTA_BLOCK 4096

typedef struct Quota Quota;

Quota *quota_new(gint64 limit);
void quota_free(Quota *quota);

/* Whether the filesystem of `fd` could take `bytes` and leave the host enough. */
bool quota_host_has_room(int fd, gint64 bytes);

/* Charges `bytes` that are about to be added to the filesystem of `fd`, or fails with ENOSPC. */
int quota_reserve(Quota *quota, int fd, gint64 bytes);

/* Charges, or with a negative amount credits, what has already happened. */
void quota_adjust(Quota *quota, gint64 bytes);

/* What the content of the file `fd` takes on disk. */
gint64 quota_content_size(int fd);

/* The most that filling a range of a file can add. */
gint64 quota_range_size(off_t offset, guint64 length);

/* A file has lost its last name. Its content is credited when quota_close_deleted() closes it. */
void quota_note_deleted(Quota *quota);
void quota_close_deleted(Quota *quota, int fd);

/* The filesystem of `fd`, cut down to what the guest may use. */
int quota_describe(Quota *quota, int fd, struct statvfs *description);
