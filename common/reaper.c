#include "common/reaper.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int reaper_split_off(void)
{
    pid_t child = fork();
    if (child <= 0)
        return child == 0 ? -1 : EXIT_FAILURE;
    closefrom(STDERR_FILENO + 1);
    int status = 0;
    while (wait(&status) != child)
        ;
    return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE;
}
