#include "common/loopback.h"

#include <netinet/in.h>
#include <sys/time.h>

typedef union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} Address;

static Address address_of(int family, guint16 port)
{
    if (family == AF_INET6)
        return (Address){.v6 = {AF_INET6, htons(port), .sin6_addr = IN6ADDR_LOOPBACK_INIT}};
    return (Address){.v4 = {AF_INET, htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}}};
}

int loopback_listen(int family, guint16 port)
{
    Address address = address_of(family, port);
    autofd int fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    return fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
                   bind(fd, &address.any, sizeof address) == 0 && listen(fd, SOMAXCONN) == 0
               ? g_steal_fd(&fd)
               : -1;
}

int loopback_connect(int family, guint16 port)
{
    Address address = address_of(family, port);
    const struct timeval patience = {.tv_usec = 200000};
    autofd int fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) == 0 &&
                   connect(fd, &address.any, sizeof address) == 0
               ? g_steal_fd(&fd)
               : -1;
}
