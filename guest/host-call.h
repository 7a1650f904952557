/* A request from a guest program to the host, on a stream of its own. The host answers in lines:
 * "say TEXT" for the user, data for the caller, and last "done" or "failed". */
#pragma once

#include "common/base.h"

/* Returns a socket, or -1 after saying why. */
int host_call_open(const char *stream_name);

/* Prints what the host says as it comes, and adds its other lines to `data`. True if it ended in "done". */
bool host_call_finish(int fd, GPtrArray *data);
