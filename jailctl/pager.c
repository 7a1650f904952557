#include "jailctl/pager.h"

#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#include "common/host-tools.h"

GPid pager_start(const char *worktree)
{
    const char *command = g_getenv("PAGER");
    g_auto(GStrv) arguments = NULL;
    if (!isatty(STDOUT_FILENO) || !g_shell_parse_argv(command ? command : "less", NULL, &arguments, NULL))
        return 0;
    g_auto(GStrv) own = g_get_environ();
    /* Leave at once if all fits, pass colours, and do not clear the screen. */
    g_auto(GStrv) environment =
        g_environ_setenv(host_tools_environment((const char *const *)own, worktree), "LESS", "FRX", FALSE);
    GPid pager = 0;
    autofd int input = -1;
    if (!g_spawn_async_with_pipes(NULL, arguments, environment,
                                  G_SPAWN_SEARCH_PATH_FROM_ENVP | G_SPAWN_DO_NOT_REAP_CHILD, NULL, NULL,
                                  &pager, &input, NULL, NULL, NULL))
        return 0;
    dup2(input, STDOUT_FILENO);
    /* The pager has the terminal: Ctrl-C is its to handle, and its end shows as a failed write. */
    signal(SIGINT, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    return pager;
}

void pager_finish(GPid pager)
{
    if (!pager)
        return;
    fflush(stdout);
    close(STDOUT_FILENO);
    while (waitpid(pager, NULL, 0) < 0 && errno == EINTR)
        continue;
}
