/* Connects this process's standard streams, terminal and signals to a command in a jail. */
#pragma once

#include "jailctl/client.h"

/* Whether the command should get a terminal: only if both input and output are one, so pipes stay exact. */
bool relay_wants_terminal(void);

/* A floating a{sv} with the terminal's "size". */
GVariant *relay_window_size(void);

/* Adds what `run` and `exec` both tell the daemon: the command, its terminal, and the host's terminal, locale
 * and time zone variables. `argv` ends with NULL. */
void relay_describe_command(GVariantDict *arguments, char **argv, bool detached);

/* Makes the call that starts or attaches a session, and relays until it ends or is detached. Returns the exit
 * status, which is `failure_status` if the daemon refuses. */
int relay_session(GDBusConnection *connection, const char *method, GVariant *arguments, int failure_status);
