/* OAuth's authorization code grant with PKCE (RFC 6749 and 7636), for a client that has no secret. */
#pragma once

#include "jaild/secrets/provider.h"
#include "jaild/secrets/tokens.h"

typedef struct {
    char *state, *verifier, *redirect;
    char *url; /* for the user's browser */
} OauthAttempt;

OauthAttempt *oauth_begin(const Provider *provider, const char *redirect, GError **error);
void oauth_attempt_free(OauthAttempt *attempt);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OauthAttempt, oauth_attempt_free)

typedef enum {
    OAUTH_REPLY_CODE,    /* sets `*code` */
    OAUTH_REPLY_REFUSAL, /* the provider or the user said no to this attempt; sets `error` */
    OAUTH_REPLY_STRAY,   /* it does not answer this attempt; sets `error` */
} OauthReply;

/* Reads the URL, or its path and query, to which the provider sent the browser. */
OauthReply oauth_read_redirect(const OauthAttempt *attempt, const char *untrusted_url, char **code,
                               GError **error);

/* Reads what the user pasted: that URL, CODE#STATE, or the code alone. */
OauthReply oauth_read_pasted(const OauthAttempt *attempt, const char *untrusted_text, char **code,
                             GError **error);

/* Sets `*account` to whose login it is, or NULL. */
Tokens *oauth_redeem(const Provider *provider, const OauthAttempt *attempt, const char *code,
                     const char *const *environment, char **account, GError **error);

/* Updates `tokens`, whose old refresh token may be spent from then on. */
bool oauth_refresh(const Provider *provider, Tokens *tokens, const char *const *environment, GError **error);
