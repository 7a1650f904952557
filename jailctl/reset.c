#include <stdio.h>

#include "common/project.h"
#include "common/text.h"
#include "common/units.h"
#include "jailctl/cli.h"
#include "jailctl/commands.h"
#include "jaild/vm/disk-store.h"

int command_reset(int argc, char **argv)
{
    g_autofree char *folder = NULL;
    const GOptionEntry options[] = {
        {"directory", 'C', 0, G_OPTION_ARG_FILENAME, &folder, "The worktree that holds this folder", "DIR"},
        G_OPTION_ENTRY_NULL,
    };
    const CliSyntax syntax = {
        "reset",
        "",
        "Deletes the private folders, such as node_modules, and the package caches that "
        "jails keep for this worktree. Your own files stay.",
        options,
        0,
        0,
        false};
    if (!cli_parse(&syntax, &argc, &argv))
        return EXIT_USAGE;
    g_autoptr(GError) error = NULL;
    g_autoptr(Project) project = project_find(folder ? folder : ".", &error);
    guint64 freed = 0;
    if (!project || !disk_store_delete(project->worktree, &freed, &error))
        return cli_fail(error);
    g_autofree char *worktree = text_visible(project->worktree);
    g_autofree char *size = units_format_size(freed);
    if (freed)
        printf("Deleted the kept disk of %s, which frees %s.\n", worktree, size);
    else
        printf("%s has no kept disk.\n", worktree);
    return EXIT_SUCCESS;
}
