/* One secret of one jail: its placeholder, and the way to its real value. Safe to use from any thread. */
#pragma once

#include "jaild/policy/policy.h"

typedef struct Secret Secret;

typedef struct {
    char *token;             /* for AWS, the secret access key. Fit for a header: no line break or NUL */
    char *aws_key_id;        /* NULL otherwise */
    char *aws_session_token; /* or NULL */
} SecretValue;

void secret_value_clear(SecretValue *value);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SecretValue, secret_value_clear)

/* Quick: it runs no command and opens no keyring. Fails if the source plainly has nothing, as when a variable
 * is not set or nobody has logged in. Copies what it needs. `environment` is the caller's, and nothing in
 * `worktree` is ever run. */
Secret *secret_open(const SecretRule *rule, const char *const *environment, const char *worktree,
                    GError **error);
void secret_free(Secret *secret);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Secret, secret_free)

/* Random. For AWS it is the access key id that the guest signs with. */
const char *secret_placeholder(const Secret *secret);

/* NAME=VALUE for the guest: the placeholder, and facts that are no secret, such as the AWS region. */
const char *const *secret_guest_variables(const Secret *secret);

/* Whose it is, for a prompt: "AWS profile dev", "secret staging, from the keyring". Safe to show. */
const char *secret_identity(const Secret *secret);

/* May block for a while. The value is kept until it expires, and callers that come at once share one fetch.
 * The error is for the agent and the log, so it holds nothing that the source printed as its value. */
bool secret_fetch(Secret *secret, SecretValue *value, GError **error);

/* For the jail's end: kills the program that a fetch waits for, now or later. The renewal of a login is left
 * to finish, as its refresh token may be spent already. */
void secret_cancel(Secret *secret);

/* A server answered 401 to `value`, so the next fetch goes to the source again. */
void secret_note_rejected(Secret *secret, const SecretValue *value);
