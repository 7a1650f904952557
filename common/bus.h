/* The D-Bus interface between jailctl and jaild, over a private socket. It is internal: both come from one
 * build. Every method takes and returns one a{sv}; jaild/methods.c lists them. */
#pragma once

#include <gio/gio.h>

#include "common/dirs.h"

#define BUS_INTERFACE "org.agentjail.Daemon1"
#define BUS_OBJECT "/org/agentjail/Daemon"

/* Sent to a client whose session another has attached to. */
#define BUS_SIGNAL_TAKEN_OVER "TakenOver"

#define bus_socket_path() dirs_runtime("jaild.sock", NULL)
#define bus_log_path() dirs_state("jaild.log", NULL)

/* What `jailctl run` exits with when the command's own status is not the answer. */
enum {
    STATUS_TIMED_OUT = 124,
    STATUS_JAIL_FAILED = 125,
    STATUS_NEEDS_LAYER = 256, /* never exited with: `run` builds the layer, and asks again */
};
