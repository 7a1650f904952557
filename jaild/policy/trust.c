#include "jaild/policy/trust.h"

#include <string.h>
#include <time.h>

#include "common/dirs.h"
#include "common/text.h"

static char *record_folder(const char *project)
{
    g_autofree char *project_hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, project, -1);
    return dirs_state("trust", project_hash, NULL);
}

static char *record_path(const char *project, GBytes *content)
{
    g_autofree char *folder = record_folder(project);
    g_autofree char *content_hash = g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, content);
    return g_build_filename(folder, content_hash, NULL);
}

/* It holds the content itself, so that the user can look up what was accepted. */
static GString *record_text(const char *project, GBytes *content)
{
    g_autofree char *visible_project = text_visible(project);
    GString *record = g_string_new(NULL);
    g_string_printf(record, "agent-jail-trust 1\nproject %s\n\n", visible_project);
    return g_string_append_len(record, g_bytes_get_data(content, NULL), (gssize)g_bytes_get_size(content));
}

bool trust_has(const char *project, GBytes *content)
{
    g_autofree char *path = record_path(project, content);
    g_autoptr(GString) expected = record_text(project, content);
    g_autofree char *found = NULL;
    gsize size = 0;
    return g_file_get_contents(path, &found, &size, NULL) && size == expected->len &&
           memcmp(found, expected->str, size) == 0;
}

bool trust_record(const char *project, GBytes *content, GError **error)
{
    g_autofree char *path = record_path(project, content);
    g_autofree char *folder = record_folder(project);
    g_autoptr(GString) record = record_text(project, content);
    if (!dirs_make(folder, error) ||
        !g_file_set_contents_full(path, record->str, (gssize)record->len,
                                  G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, 0600, error))
        return false;
    /* The records' times give their order, and the kernel's own stamp is coarse. */
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    utimensat(AT_FDCWD, path, (struct timespec[]){now, now}, 0);
    return true;
}

static gint64 time_of(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? status.st_mtim.tv_sec * G_USEC_PER_SEC + status.st_mtim.tv_nsec / 1000
                                    : 0;
}

GPtrArray *trust_list(const char *project, GBytes *since)
{
    g_autofree char *first = since && trust_has(project, since) ? record_path(project, since) : NULL;
    GPtrArray *contents = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    g_autofree char *path = record_folder(project);
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *file = g_build_filename(path, name, NULL);
        g_autofree char *record = NULL;
        gsize size = 0;
        const char *gap = g_file_get_contents(file, &record, &size, NULL) ? strstr(record, "\n\n") : NULL;
        g_autoptr(GBytes) content = gap ? g_bytes_new(gap + 2, size - (gsize)(gap + 2 - record)) : NULL;
        if (content && trust_has(project, content) && (!first || time_of(file) >= time_of(first)))
            g_ptr_array_add(contents, g_steal_pointer(&content));
    }
    return contents;
}
