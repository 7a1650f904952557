/* Talks to the user's remotes, with the user's credentials, from our own bare repositories. The guest
 * chooses an endpoint from the frozen list and supplies object ids and ref names, and nothing else.
 * Safe to use from several threads. */
#pragma once

#include "jaild/git/request.h"
#include "jaild/git/stores.h"

typedef struct Remotes Remotes;

Remotes *remotes_new(Stores *stores);
void remotes_free(Remotes *remotes);

/* Ends the listings and fetches that are under way. Pushes are never cut short. */
void remotes_cancel(Remotes *remotes);

/* Asks the remote for its refs, and adds them to `answer` as a remote helper lists them. */
bool remote_list(Remotes *remotes, const Endpoint *endpoint, GString *answer, GError **error);

/* What the remote last listed, or NULL. */
Refs *remote_last_listing(Remotes *remotes, const Endpoint *endpoint);

/* Fetches into the shared store. `answer`, if given, gets a shallow repository's new boundary. */
bool remote_fetch(Remotes *remotes, const Request *request, GString *answer, GError **error);

/* Runs `git push --porcelain` with a lease on every ref. What it printed holds no credential. */
ProcessResult *remote_push(Remotes *remotes, const Request *request, GError **error);

/* In a few words, whose credentials a push would use. */
char *remote_identity(const Remotes *remotes, const Endpoint *endpoint);
