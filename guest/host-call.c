#include "guest/host-call.h"

#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "common/channel.h"
#include "common/fd-passing.h"
#include "common/unix-socket.h"

int host_call_open(const char *stream_name)
{
    int pair[2] = {-1, -1};
    autofd int service = unix_socket_connect(GUEST_SOCKET, SOCK_SEQPACKET, NULL);
    if (service < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) != 0 ||
        !fd_passing_send(service, stream_name, pair[1])) {
        fprintf(stderr, "jail: cannot reach the host through %s: %s\n", GUEST_SOCKET, strerror(errno));
        fd_clear(&pair[0]);
    }
    fd_clear(&pair[1]);
    return pair[0];
}

bool host_call_finish(int fd, GPtrArray *data)
{
    shutdown(fd, SHUT_WR);
    FILE *answer = fdopen(dup(fd), "r");
    g_autofree char *line = NULL;
    size_t size = 0;
    bool ended = false;
    while (answer && !ended && getline(&line, &size, answer) > 0) {
        line[strcspn(line, "\n")] = '\0';
        if (g_str_has_prefix(line, "say "))
            fprintf(stderr, "jail: %s\n", line + strlen("say "));
        else if (strcmp(line, "done") == 0 || strcmp(line, "failed") == 0)
            ended = true;
        else
            g_ptr_array_add(data, g_strdup(line));
    }
    if (answer)
        fclose(answer);
    if (!ended)
        fputs("jail: the host ended the request without an answer\n", stderr);
    return ended && strcmp(line, "done") == 0;
}
