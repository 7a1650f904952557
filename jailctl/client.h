/* jailctl's connection to the daemon. */
#pragma once

#include <gio/gunixfdlist.h>
#include <json-glib/json-glib.h>

#include "common/bus.h"

/* Starts the daemon if it is not running. */
GDBusConnection *client_connect(GError **error);

/* NULL if no daemon is running. */
GDBusConnection *client_connect_if_running(void);

/* Calls a method, with a floating a{sv} or NULL, and returns its a{sv}. `fds` may be NULL. */
GVariant *client_call(GDBusConnection *connection, const char *method, GVariant *arguments, GUnixFDList **fds,
                      GError **error);

/* Turns the result of a D-Bus call into the answer, or an error in words for the user. Takes `result`. */
GVariant *client_unwrap(GVariant *result, GError **error);

/* Prints an answer's "notices". */
void client_say_notices(GVariant *answer);

/* Adds "name" (if not NULL) and the current "folder", by which the daemon finds a jail. */
void client_name_jail(GVariantDict *arguments, const char *name);

/* The "rows" of a listing method as JSON; none if no daemon is running. */
JsonArray *client_list(const char *method, GError **error);
