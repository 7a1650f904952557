/* Passes a response to the guest. If its server has ever been sent a credential, it is unpacked and scrubbed
 * on the way. */
#pragma once

#include "jaild/http/connection.h"

typedef struct Cleaner Cleaner;

/* From now on, responses from `host` are searched for these (of char *). Safe to use from any thread. */
void cleaner_remember(const char *host, const GPtrArray *spellings);

/* Asks for no compression that cannot be undone here. */
void cleaner_prepare_request(Head *request, bool may_compress);

bool cleaner_searches(const char *host);

/* Sends the head of `from`, cleaned, on `to`. With `keeps_coding`, a compressed body passes as it is: an
 * object store's is the user's own file. Fails, in words for the agent, before it has sent anything. */
Cleaner *cleaner_begin(const char *host, const char *const *withheld, bool keeps_coding, Stream *from,
                       Stream *to, GError **error);
void cleaner_free(Cleaner *cleaner);

typedef enum {
    CLEANER_WAITING,
    CLEANER_MOVED,
    CLEANER_FINISHED,
    CLEANER_BROKEN,
} CleanerProgress;

CleanerProgress cleaner_advance(Cleaner *cleaner);
