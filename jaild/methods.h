/* What a client can ask of the daemon. A client is the user: its connection's owner has been checked. */
#pragma once

#include "jaild/launch.h"

/* Serves `connection` until it closes. */
void methods_serve(GDBusConnection *connection, Services *services);

int methods_client_count(void);

/* Withdraws every request, stops every jail, and refuses new ones. */
void methods_shut_down(Services *services);
