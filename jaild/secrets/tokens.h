/* One agent's login, kept as logins/AGENT.json in the state folder. `agent` is a Provider's. */
#pragma once

#include <json-glib/json-glib.h>

#include "common/base.h"

typedef struct {
    char *access, *refresh;
    gint64 obtained, expires; /* in microseconds by the wall clock; `expires` is 0 if it is not known */
    JsonObject *variables;    /* strings for the guest, which are no secret */
} Tokens;

Tokens *tokens_new(void);
void tokens_free(Tokens *tokens);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tokens, tokens_free)

/* Needs no lock: the file is only ever replaced whole. Fails if nobody has logged in. */
Tokens *tokens_load(const char *agent, GError **error);

/* Waits for the lock that every writer holds, in any process. Returns a descriptor to close, or -1. */
int tokens_lock(const char *agent, GError **error);

/* Returns once the file is on the disk. */
bool tokens_save(const char *agent, const Tokens *tokens, GError **error);

bool tokens_remove(const char *agent, bool *existed, GError **error);
