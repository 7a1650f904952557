/* AWS Signature Version 4, in the Authorization header. The guest's own signature is never checked: its key
 * is a placeholder. Only the scope and the list of signed headers are taken from it. */
#pragma once

#include "jaild/api/credentials.h"

typedef struct {
    char *key_id;
    char *region;
    char *service;
    GStrv signed_headers;
} Sigv4;

/* NULL unless `untrusted_authorization` is a well-formed AWS4-HMAC-SHA256 value. */
Sigv4 *sigv4_parse(const char *untrusted_authorization);
void sigv4_free(Sigv4 *signature);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sigv4, sigv4_free)

/* As credentials_check() and credentials_inject(). */
bool sigv4_check(const Head *head, bool *needs_body, GError **error);
bool sigv4_sign(const Credential *credential, Head *head, GBytes *body, GDateTime *now, GPtrArray *spellings,
                GError **error);
