/* TCP on the loopback address of AF_INET or AF_INET6. Each returns a descriptor, or -1 and errno. */
#pragma once

#include "common/base.h"

/* The socket does not block. */
int loopback_listen(int family, guint16 port);

/* Gives up quickly on a listener that is not accepting. */
int loopback_connect(int family, guint16 port);
