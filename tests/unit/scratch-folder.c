#include "tests/unit/scratch-folder.h"

#include <ftw.h>
#include <stdio.h>

int scratch_folder_enter(void **state)
{
    char *folder = g_dir_make_tmp("agent-jail-unit-XXXXXX", NULL);
    *state = folder;
    return folder && g_setenv("XDG_STATE_HOME", folder, TRUE) ? chdir(folder) : -1;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    return remove(path);
}

int scratch_folder_leave(void **state)
{
    g_autofree char *folder = *state;
    return chdir("/") == 0 ? nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS) : -1;
}
