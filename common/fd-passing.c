#include "common/fd-passing.h"

#include <string.h>
#include <sys/socket.h>

typedef union {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int))];
} Control;

bool fd_passing_send(int socket, const char *text, int fd)
{
    Control control = {.space = {0}};
    struct iovec body = {(char *)text, strlen(text)};
    struct msghdr message = {.msg_iov = &body, .msg_iovlen = 1};
    if (fd >= 0) {
        message.msg_control = &control;
        message.msg_controllen = sizeof control;
        control.header.cmsg_len = CMSG_LEN(sizeof fd);
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
    }
    return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL)) >= 0;
}

bool fd_passing_receive(int socket, char *text, size_t size, int *fd)
{
    Control control = {.space = {0}};
    struct iovec body = {text, size - 1};
    /* CMSG_LEN, not CMSG_SPACE, whose padding has room for a second descriptor that would leak. */
    struct msghdr message = {
        .msg_iov = &body, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = CMSG_LEN(sizeof *fd)};
    ssize_t length = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));
    *fd = -1;
    if (length >= 0 && control.header.cmsg_type == SCM_RIGHTS &&
        control.header.cmsg_len == CMSG_LEN(sizeof *fd))
        memcpy(fd, CMSG_DATA(&control.header), sizeof *fd);
    if (length <= 0 || (message.msg_flags & (MSG_TRUNC | MSG_CTRUNC))) {
        fd_clear(fd);
        return false;
    }
    text[length] = '\0';
    return true;
}
