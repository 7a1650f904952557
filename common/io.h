/* Blocking input and output on descriptors. */
#pragma once

#include "common/base.h"

/* Both wait, also on a descriptor that someone else made non-blocking. */
bool io_write_all(int fd, const void *bytes, size_t length);
ssize_t io_read(int fd, void *buffer, size_t size);

bool io_printf(int fd, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* One line, without its line feed, and nothing past it is consumed. NULL at the end of the stream, or
 * for a line that holds a NUL or is longer than `limit`. `fd` is a stream socket. */
char *io_read_line(int fd, size_t limit);

/* Copies to the end of `from`. Fails with EFBIG past `limit` bytes. */
bool io_copy(int from, int to, guint64 limit);

/* A file in memory that holds these bytes, at its start, for a child to read. -1 and errno on failure. */
int io_open_bytes(const void *bytes, size_t length);
