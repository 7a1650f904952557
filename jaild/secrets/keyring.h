/* Our items in the desktop's keyring, on this process's session bus. Calls may wait for an unlock dialog. */
#pragma once

#include "common/base.h"

/* `jailctl secret MODE NAME` prints a value for the daemon. */
#define KEYRING_LOOKUP_MODE "lookup-for-daemon"

/* Fails if `environment` plainly leads to no session bus. Connects to nothing. */
bool keyring_check_bus(const char *const *environment, GError **error);

bool keyring_store(const char *name, const char *value, GError **error);

/* These two fail if there is no such item. */
char *keyring_lookup(const char *name, GError **error);
bool keyring_remove(const char *name, GError **error);

typedef struct {
    char *name;
    gint64 changed; /* in seconds since the epoch */
} KeyringItem;

/* Of KeyringItem, by name. */
GPtrArray *keyring_list(GError **error);
