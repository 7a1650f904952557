/* What the daemon needs to ask about a jail's files and to change them. Threads share it, and it may outlive
 * the jail. */
#pragma once

#include "jaild/git/broker.h"
#include "jaild/guard/store.h"
#include "jaild/journal/catalogue.h"
#include "jaild/journal/writer.h"

typedef struct {
    Gate *gate;
    Audit *audit;
    JailFolder *folder;
    Policy *policy;
    GStrv environment;
    Broker *broker; /* NULL where there is no git */
    Store *worktree, *shadow;
    JournalWriter *journal;
    Journal *hold;    /* keeps the journal from being removed or trimmed under a prompt */
    Consent *consent; /* the broker's, if there is one */
    size_t id_length; /* of git's object ids */
} HostSide;

/* Takes references of its own to the members of `borrowed` that it needs, and fills in those after `broker`.
 */
HostSide *host_side_new(const HostSide *borrowed, const char *journal_id, GError **error);
HostSide *host_side_ref(HostSide *side);
void host_side_unref(HostSide *side);

/* A request with the jail's name and the policy's terms. */
GateRequest host_side_request(const HostSide *side, const char *kind, const char *operation);

/* Logs what came of an approved request. */
void host_side_log_outcome(const HostSide *side, const GateRequest *request, gint64 id, bool has_succeeded,
                           const char *detail);
