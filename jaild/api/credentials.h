/* Finds a placeholder in a request, and puts the real credential in its place. Pure. */
#pragma once

#include "jaild/http/head.h"

/* A secret that is configured for the host of a request. */
typedef struct {
    char *name;
    char *header;
    char *placeholder; /* for AWS, the access key id that the guest signs with */
    char *api;         /* or NULL */
    bool is_aws;
} CredentialSlot;

typedef struct {
    const char *token;             /* for AWS, the secret access key */
    const char *aws_key_id;        /* NULL otherwise */
    const char *aws_session_token; /* or NULL */
} Credential;

/* Sets `*used` to the slot (of `slots`) whose placeholder the request carries in that slot's header, as it is
 * or inside Basic, or to NULL. A placeholder anywhere else is plain text. Fails, in words for the agent, if
 * there are slots and the request carries a key that is not theirs, in any of the usual places. */
bool credentials_find(const GPtrArray *slots, const Head *head, const CredentialSlot **used, GError **error);

/* Whether credentials_inject() will need the body. Fails, in words for the agent, if the request cannot be
 * signed again at all. */
bool credentials_check(const CredentialSlot *slot, const Head *head, bool *needs_body, GError **error);

/* Swaps the placeholder, or signs the request again as of `now`. `body` is NULL if it is streamed. Appends to
 * `spellings` (of char *) each form in which a server might send the credential back. They are the same for
 * each request, so the caller can gather them; the scrubber works out their encodings. */
bool credentials_inject(const CredentialSlot *slot, const Credential *credential, Head *head, GBytes *body,
                        GDateTime *now, GPtrArray *spellings, GError **error);

/* Removes the headers of the slots other than `used`. credentials_inject() knows only the usual ones. */
void credentials_drop_unused(const GPtrArray *slots, const CredentialSlot *used, Head *head);

/* Whether a query or form parameter of this name holds a key or a signature. */
bool credentials_is_secret_parameter(const char *name);
