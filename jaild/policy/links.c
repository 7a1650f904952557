#include "jaild/policy/links.h"

#include <stdlib.h>
#include <string.h>

#include "common/dirs.h"

enum {
    MAX_LINKS = 40,
};

bool links_pass_through(const char *folder, const char *path)
{
    g_autoptr(GPtrArray) pending = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(pending, g_strdup(path));
    for (guint i = 0; i < pending->len && i < MAX_LINKS; i++) {
        g_autofree char *step = g_strdup(pending->pdata[i]);
        for (char *slash; (slash = strrchr(step, '/')); *slash = '\0') {
            g_autofree char *real = realpath(step, NULL);
            if (dirs_below(folder, real ? real : step))
                return true;
            g_autofree char *target = g_file_read_link(step, NULL);
            g_autofree char *parent = g_path_get_dirname(step);
            if (target)
                g_ptr_array_add(pending, g_build_filename(*target == '/' ? "/" : parent, target, NULL));
        }
    }
    return false;
}
