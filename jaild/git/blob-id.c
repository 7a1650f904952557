#include "jaild/git/blob-id.h"

#include <string.h>
#include <sys/stat.h>

#define FILE_LIMIT ((off_t)32 << 20)

char *blob_id_of(const char *bytes, size_t length, size_t id_length)
{
    g_autoptr(GChecksum) sum = g_checksum_new(id_length == 64 ? G_CHECKSUM_SHA256 : G_CHECKSUM_SHA1);
    g_autofree char *header = g_strdup_printf("blob %zu", length);
    g_checksum_update(sum, (const guchar *)header, (gssize)strlen(header) + 1);
    g_checksum_update(sum, (const guchar *)(length ? bytes : ""), (gssize)length);
    return g_strdup(g_checksum_get_string(sum));
}

GStrv blob_ids_of(const char *bytes, size_t length, size_t id_length)
{
    GStrv ids = g_new0(char *, 3);
    ids[0] = blob_id_of(bytes, length, id_length);
    if (length == 0 || memchr(bytes, '\0', length) || !memchr(bytes, '\r', length))
        return ids;
    g_autofree char *stored = g_malloc(length);
    size_t kept = 0;
    for (size_t i = 0; i < length; i++)
        if (bytes[i] != '\r' || i + 1 == length || bytes[i + 1] != '\n')
            stored[kept++] = bytes[i];
    ids[1] = blob_id_of(stored, kept, id_length);
    return ids;
}

GStrv blob_ids_of_file(int fd, size_t id_length)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > FILE_LIMIT)
        return NULL;
    g_autofree char *bytes = g_malloc((size_t)status.st_size + 1);
    return pread(fd, bytes, (size_t)status.st_size + 1, 0) == status.st_size
               ? blob_ids_of(bytes, (size_t)status.st_size, id_length)
               : NULL;
}
