/* One message, with at most one descriptor, over a SOCK_SEQPACKET socket. */
#pragma once

#include "common/base.h"

/* `fd` may be -1. */
bool fd_passing_send(int socket, const char *text, int fd);

/* Fills `text` with a terminated string and `*fd` with a descriptor or -1. False at the end of the
 * stream, on an error, or if the message was too long. */
bool fd_passing_receive(int socket, char *text, size_t size, int *fd);
