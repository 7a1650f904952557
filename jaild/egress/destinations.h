/* The hosts that a jail's requests have been let through to, and its connections to them. The gateway is
 * given a connection only to one of these. The caller holds the Egress's lock. */
#pragma once

#include "jaild/policy/network.h"

typedef struct {
    char *host;
    guint16 port;
    char *rule;            /* that let the latest request through */
    char *method, *target; /* of the latest request that needed a grant */
    bool needs_grant;
    GArray *approved_once; /* serials of the guest's connections, as guint32 */
    GArray *sockets;       /* our copies */
} Destination;

GHashTable *destinations_new(void);
Destination *destinations_ensure(GHashTable *destinations, const char *authority,
                                 const NetworkRequest *request);

/* Closes our copies of the connections that have ended. */
void destinations_prune(GHashTable *destinations);

/* Resets its connections, and returns how many there were. The caller then removes it. */
guint destination_cut(Destination *destination);
