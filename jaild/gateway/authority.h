/* A jail's own certificate authority. Only its guest trusts it, and its key is never on a disk. */
#pragma once

#include <gnutls/gnutls.h>

#include "common/base.h"

typedef struct Authority Authority;

/* Makes a new one: `*certificate` is for the guest, and `*whole`, which has the key too, for
 * authority_load(). */
bool authority_create(const char *jail, char **certificate, char **whole, GError **error);

Authority *authority_load(const char *whole, GError **error);
void authority_free(Authority *authority);

/* What a server needs to pass for `host`, or NULL. Safe to use from any thread. */
gnutls_certificate_credentials_t authority_issue(const Authority *authority, const char *host);
