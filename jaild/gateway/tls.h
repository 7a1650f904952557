/* TLS towards the guest, and towards servers. Both handshakes block. */
#pragma once

#include "jaild/http/wire.h"

/* Once, before any thread starts. `authority` is from authority_create(); `roots` is PEM, and is kept. */
bool tls_prepare(const char *authority, GBytes *roots, GError **error);

/* Passes for `host`. Fails, with no error if the guest merely left, or in words for the agent, as when the
 * guest names another host. */
bool tls_accept(Wire *wire, const char *host, GError **error);

/* Checks that the server is `host`, by `certificates` (PEM) or, if that is NULL, by the host's roots.
 * `protocols` is how many of HTTP/1.1 and HTTP/2 to offer. */
bool tls_connect(Wire *wire, const char *host, const char *certificates, unsigned protocols, GError **error);

/* What the handshake agreed on: 1, 2, or 0 for nothing. */
int tls_http_version(const Wire *wire);
