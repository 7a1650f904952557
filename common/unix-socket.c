#include "common/unix-socket.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

/* Names the socket through a descriptor of its folder, which the caller holds until it has used it. */
static int short_address(const char *path, struct sockaddr_un *address)
{
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *name = g_path_get_basename(path);
    int fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    g_snprintf(address->sun_path, sizeof address->sun_path, "/proc/self/fd/%d/%s", fd, name);
    return fd;
}

int unix_socket_listen(const char *path, int type, GError **error)
{
    struct sockaddr_un address;
    autofd int folder = short_address(path, &address);
    autofd int fd = socket(AF_UNIX, type | SOCK_CLOEXEC, 0);
    unlink(path);
    if (folder < 0 || fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(fd, SOMAXCONN) != 0) {
        fail_errno(error, "cannot listen on %s", path);
        return -1;
    }
    return g_steal_fd(&fd);
}

int unix_socket_connect(const char *path, int type, GError **error)
{
    struct sockaddr_un address;
    autofd int folder = short_address(path, &address);
    autofd int fd = socket(AF_UNIX, type | SOCK_CLOEXEC, 0);
    if (folder < 0 || fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) != 0) {
        fail_errno(error, "cannot connect to %s", path);
        return -1;
    }
    return g_steal_fd(&fd);
}

bool unix_socket_peer_is_us(int fd)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return fd >= 0 && getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == getuid();
}

bool unix_socket_peer_has_left(int fd)
{
    return poll(&(struct pollfd){fd, POLLRDHUP, 0}, 1, 0) > 0;
}
