/* Named sockets whose paths may be longer than a socket address allows. Opening one returns a descriptor or
 * -1. */
#pragma once

#include "common/base.h"

/* Replaces a socket file that is already there. */
int unix_socket_listen(const char *path, int type, GError **error);

int unix_socket_connect(const char *path, int type, GError **error);

/* Whether the other end of `fd` belongs to this user. False for -1. */
bool unix_socket_peer_is_us(int fd);

/* Whether the other end of `fd` has stopped writing. Does not wait. */
bool unix_socket_peer_has_left(int fd);
