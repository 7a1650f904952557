#include "jaild/guard/rewrite.h"

#include <string.h>

int rewrite_compare(Rewrite *rewrite, int fd, const char *untrusted_bytes, size_t length, off_t offset)
{
    g_autofree char *present = g_malloc(length + 1);
    if (offset > rewrite->matched || pread(fd, present, length, offset) != (ssize_t)length ||
        memcmp(present, untrusted_bytes, length) != 0)
        return -EPERM;
    rewrite->matched = MAX(rewrite->matched, offset + (off_t)length);
    return 0;
}

int rewrite_truncate(Rewrite *rewrite, int fd, off_t size)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || size > status.st_size)
        return -EPERM;
    rewrite->matched = MIN(rewrite->matched, size);
    return 0;
}

int rewrite_check_complete(const Rewrite *rewrite, int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && status.st_size == rewrite->matched ? 0 : -EPERM;
}
