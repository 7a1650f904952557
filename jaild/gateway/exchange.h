/* One request of the guest's, and its response.
 *
 *   examined --> [held] --> asked about --> relayed
 *
 * Nothing of a request reaches a server before the daemon has allowed it. One that may need the user is
 * frozen first, so what they are shown is what is sent. */
#pragma once

#include "jaild/api/operation.h"
#include "jaild/gateway/origins.h"

typedef struct Exchange Exchange;

/* Takes `stream`. */
Exchange *exchange_new(const Visit *visit, const ApiRules *rules, Origins *origins, Stream *stream);
void exchange_free(Exchange *exchange);

/* Returns whether anything happened. */
bool exchange_advance(Exchange *exchange);

bool exchange_is_over(const Exchange *exchange);

/* A descriptor that becomes readable when it can go on, or -1. */
int exchange_awaited(const Exchange *exchange);
