/* Waits for the provider's answer to a login: from the browser on a loopback port, or pasted. */
#pragma once

#include "jaild/secrets/oauth.h"

/* Listens on the first free port of the provider's, and sets `*redirect` to its URL. -1 on failure. */
int login_reply_listen(const Provider *provider, char **redirect, GError **error);

/* Returns the code. `listener` may be -1. What reaches the port without this attempt's state ends nothing. */
char *login_reply_wait(const Provider *provider, const OauthAttempt *attempt, int listener, GError **error);
