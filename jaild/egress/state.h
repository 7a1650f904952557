/* What the files of this folder share. Calls from the gateway are answered in threads, under `lock`. */
#pragma once

#include "jaild/egress/egress.h"
#include "jaild/egress/news.h"
#include "jaild/egress/questions.h"
#include "jaild/gateway/call.h"
#include "jaild/secrets/secret.h"

/* Lives as long as the Egress. */
typedef struct {
    Policy *policy; /* holds `rule` */
    const SecretRule *rule;
    Secret *secret;
    guint64 requests_left; /* of its budget */
} HeldSecret;

struct Egress {
    JailFolder *folder;
    Audit *audit;
    Questions *questions;
    News *news;
    GStrv environment; /* of the caller who started the jail */
    char *certificate;
    int gateway;
    guint watch, ticker;
    int call_count;
    gint64 last_full; /* when the gateway was last logged as full */

    GMutex lock;
    Policy *policy;
    GPtrArray *secrets;       /* of HeldSecret */
    GPtrArray *grants;        /* of NetworkGrant */
    GHashTable *destinations; /* "HOST:PORT" to Destination: see destinations.c */
    GPtrArray *deploy_grants; /* see deploy.c */
    gint64 last_turn;
    bool is_closed;
};

/* One question of the gateway's. The gateway may have been taken over by the guest, so nothing here is
 * believed beyond what it could do anyway: misuse a host that is allowed, with that host's credential. */
typedef struct {
    Egress *egress;
    Policy *policy; /* in force when it came */
    int socket;
    GVariant *untrusted_question;
    NetworkRequest request; /* checked */
    char *authority;        /* HOST:PORT */
    guint16 client_port;
    guint32 serial;              /* of the guest's connection */
    const char *upgraded_method; /* of a request that also asks for an upgrade */
    bool was_asked;
    bool is_quiet; /* its refusal is not worth a line on the guest's terminal */
} Call;

/* The code of an error for something that was allowed, and did not work. */
#define EGRESS_FAILED 1

/* egress.c */
Egress *egress_ref(Egress *egress);
/* Each of a guest's connections, refusals and prompts costs a row in the log, so a flood is slowed. Both
 * block. */
void egress_await_turn(Egress *egress);
gint64 egress_log(Egress *egress, AuditEntry entry, GError **error);
HeldSecret *egress_find_secret(Egress *egress, const char *name, const char *host, guint16 port);

/* calls.c */
void calls_serve(Egress *egress, int owned_socket);
/* "GET https://host/path", without the query, which may hold a secret of the guest's. Safe to show. */
char *call_describe(const Call *call);
void call_log_error(const Call *call, const GError *error);
/* Puts a request to the user, with the jail's terms, and tells the guest's process that it waits. */
Answer call_ask(Call *call, Question question, GError **error);

/* grants.c */
void grants_add(Egress *egress, const HostPattern *pattern, bool is_refusal, gint64 expires,
                const char *origin);
GPtrArray *grants_new(void);
/* egress_grants(), for a caller that holds the lock. */
GPtrArray *grants_copy_live(const Egress *egress);
/* Ends those whose time is up, and cuts what depended on them. The main thread calls it each second. */
void grants_expire(Egress *egress);

/* admit.c: whether the policy, or else the user, lets the request go to its host. A refusal has been logged.
 */
bool admit_request(Call *call, GError **error);

/* deploy.c: for a request with a placeholder. Answers the call itself, unless it fails. */
bool deploy_serve(Call *call, GError **error);
GPtrArray *deploy_grants_new(void);

/* dial.c: connects to a destination that has been admitted, and answers the call itself, unless it fails. */
bool dial_serve(Call *call, GError **error);
