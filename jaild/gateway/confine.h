#pragma once

#include "common/base.h"

/* A socket that the daemon hands over belongs to the host's network, and could be connected anew to anywhere.
 * This takes that power from the calling process, for good. */
bool confine_sockets(GError **error);
