/* The hosts that a jail's requests have been let through to, and its connections to them. The gateway is
 * given a connection only to one of these. The caller holds the Egress's lock. */
#pragma once

#include "jaild/policy/network.h"

#define DESTINATIONS_MAX 4096
#define DESTINATIONS_MAX_SOCKETS 2048

typedef struct {
    char *host;
    guint16 port;
    char *rule; /* that let the latest request through */
    gint64 last_used;
    bool needs_grant;      /* one of its requests did */
    GArray *approved_once; /* serials of the guest's connections, as guint32 */
    GArray *sockets;       /* our copies */
} Destination;

GHashTable *destinations_new(void);

/* NULL if there are too many. */
Destination *destinations_ensure(GHashTable *destinations, const char *authority,
                                 const NetworkRequest *request);

/* Closes our copies of the connections that have ended, and forgets destinations that have long had none.
 * Returns how many connections are left. */
guint destinations_prune(GHashTable *destinations);

typedef enum {
    CUT_ALL,
    CUT_REVOKED, /* all that `pattern` bars */
    CUT_EXPIRED, /* all that a grant for `pattern` may have let through */
} CutReason;

/* Forgets destinations, by their names or by the addresses that they led to, and resets their connections.
 * Returns how many connections there were. */
guint destinations_cut(GHashTable *destinations, CutReason reason, const HostPattern *pattern);
