#include "jaild/summary/deleted-files.h"

#include <string.h>

#include "common/text.h"
#include "jaild/journal/undo.h"

/* Each reads the whole log. */
#define MAX_UNDOS 32
#define NAME_CHARACTERS 70
/* Files are stamped by a clock that lags by up to a tick. */
#define CLOCK_TICK (10 * G_TIME_SPAN_MILLISECOND)

static void clear_file(gpointer file)
{
    g_free(((DeletedFile *)file)->path);
}

GArray *deleted_files_new(void)
{
    GArray *files = g_array_new(FALSE, FALSE, sizeof(DeletedFile));
    g_array_set_clear_func(files, clear_file);
    return files;
}

char *deleted_path_folder(const Journal *journal, const char *path)
{
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        g_autofree char *folder = g_strndup(path, slash - path);
        if (kept_path_is_missing(journal, folder))
            return g_steal_pointer(&folder);
    }
    return NULL;
}

static int compare_times(gconstpointer first, gconstpointer second)
{
    const DeletedFile *a = first, *b = second;
    return (a->time > b->time) - (a->time < b->time);
}

/* Takes the paths out of `batch`. */
static guint restore_batch(const Journal *journal, GPtrArray *batch, gint64 since, GPtrArray *problems)
{
    guint count = batch->len;
    if (count == 0)
        return 0;
    g_autoptr(GError) error = NULL;
    g_ptr_array_add(batch, NULL);
    g_autoptr(Undo) undo =
        undo_plan(journal, &(UndoRequest){since, .paths = (const char *const *)batch->pdata}, &error);
    if (!undo || !undo_apply(undo, &error))
        g_ptr_array_add(problems, text_visible(error->message));
    const GPtrArray *items = undo ? undo_items(undo) : NULL;
    for (guint i = 0; items && i < items->len; i++) {
        const UndoItem *item = items->pdata[i];
        g_autofree char *line = item->obstacle ? g_strdup_printf("%s: %s", item->name, item->obstacle) : NULL;
        if (line)
            g_ptr_array_add(problems, text_visible(line));
    }
    guint restored = 0;
    for (guint i = 0; i < count; i++)
        restored += !kept_path_is_missing(journal, batch->pdata[i]);
    g_ptr_array_set_size(batch, 0);
    return restored;
}

/* The guard does not keep a version of the jail's that stood for under a second, or that it has no room for.
 */
static guint restore_first_versions(const Journal *journal, const GArray *files, GPtrArray *problems)
{
    g_autoptr(GPtrArray) batch = g_ptr_array_new();
    for (guint i = 0; i < files->len; i++)
        if (kept_path_is_missing(journal, g_array_index(files, DeletedFile, i).path))
            g_ptr_array_add(batch, g_array_index(files, DeletedFile, i).path);
    g_autoptr(GPtrArray) paths = g_ptr_array_copy(batch, NULL, NULL);
    guint restored = restore_batch(journal, batch, 0, problems);
    for (guint i = 0; i < paths->len; i++) {
        g_autofree char *name = text_visible_short(paths->pdata[i], NAME_CHARACTERS);
        if (!kept_path_is_missing(journal, paths->pdata[i]))
            g_ptr_array_add(
                problems,
                g_strconcat(name, ": as at the jail's start, since its last version was not kept", NULL));
    }
    return restored;
}

/* An undo goes back to one moment. So a file that may have changed since the batch began starts another. */
guint deleted_files_restore(const Journal *journal, GArray *files, GPtrArray *problems)
{
    g_array_sort(files, compare_times);
    g_autoptr(GPtrArray) batch = g_ptr_array_new();
    /* What fails here is tried once more, which tells why. */
    g_autoptr(GPtrArray) retried = g_ptr_array_new_with_free_func(g_free);
    guint restored = 0, undos = 0;
    gint64 since = 0, previous = 0;
    for (guint i = 0; i < files->len; i++) {
        const DeletedFile *file = &g_array_index(files, DeletedFile, i);
        if (!kept_path_is_missing(journal, file->path))
            continue;
        gint64 modified = file->modified / 1000;
        bool is_apart = file->time - previous > G_TIME_SPAN_SECOND ||
                        (modified >= since - CLOCK_TICK && modified <= file->time);
        if (is_apart && undos++ < MAX_UNDOS) {
            restored += restore_batch(journal, batch, since, retried);
            since = file->time;
        }
        previous = file->time;
        g_ptr_array_add(batch, file->path);
    }
    restored += restore_batch(journal, batch, since, retried);
    return restored + restore_first_versions(journal, files, problems);
}
