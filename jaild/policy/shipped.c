#include "jaild/policy/shipped.h"

#include <string.h>

#include "common/dirs.h"

static const struct {
    const char *folder;
    const char *suffix;
    const char *inside;
} places[] = {
    [SHIPPED_PRESET] = {"presets", ".hosts", NULL},
    [SHIPPED_API] = {"apis", ".rules", NULL},
    [SHIPPED_AGENT] = {"agents", "", "settings.conf"},
};

static int compare_names(gconstpointer a, gconstpointer b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

GPtrArray *shipped_names(Shipped kind)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *path = dirs_data(places[kind].folder);
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    for (const char *entry; folder && (entry = g_dir_read_name(folder));) {
        g_autofree char *file = g_build_filename(path, entry, places[kind].inside, NULL);
        if (g_str_has_suffix(entry, places[kind].suffix) && g_file_test(file, G_FILE_TEST_IS_REGULAR))
            g_ptr_array_add(names, g_strndup(entry, strlen(entry) - strlen(places[kind].suffix)));
    }
    g_ptr_array_sort(names, compare_names);
    return names;
}

char *shipped_path(Shipped kind, const char *name)
{
    g_autofree char *folder = dirs_data(places[kind].folder);
    g_autofree char *entry = g_strconcat(name, places[kind].suffix, NULL);
    return g_build_filename(folder, entry, places[kind].inside, NULL);
}

GStrv shipped_paths(Shipped kind)
{
    g_autoptr(GPtrArray) names = shipped_names(kind);
    GStrv paths = g_new0(char *, names->len + 1);
    for (guint i = 0; i < names->len; i++)
        paths[i] = shipped_path(kind, names->pdata[i]);
    return paths;
}
