#include <string.h>

#include "jaild/egress/destinations.h"
#include "jaild/egress/state.h"
#include "jaild/mailbox.h"

/* The lock is held. */
static bool is_approved_once(const Call *call)
{
    const Destination *destination = g_hash_table_lookup(call->egress->destinations, call->authority);
    for (guint i = 0; destination && i < destination->approved_once->len; i++)
        if (g_array_index(destination->approved_once, guint32, i) == call->serial)
            return true;
    return false;
}

/* The lock is held. With no room for it, the request is refused when it needs a connection. */
static void record(const Call *call, const char *rule, bool needs_grant)
{
    Destination *destination =
        destinations_ensure(call->egress->destinations, call->authority, &call->request);
    if (!destination)
        return;
    g_free(destination->rule);
    destination->rule = g_strdup(rule);
    destination->needs_grant |= needs_grant;
}

static bool needs_grant(const Call *call)
{
    g_auto(NetworkVerdict) without = network_decide(call->policy, NULL, &call->request);
    return without.decision != NETWORK_ALLOW;
}

/* Deciding and recording are one step, so that a revocation cannot fall between them. */
static NetworkVerdict decide(const Call *call)
{
    Egress *egress = call->egress;

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&egress->lock);
    g_autoptr(GPtrArray) grants = grants_copy_live(egress);
    NetworkVerdict verdict = network_decide(call->policy, grants, &call->request);
    if (verdict.decision == NETWORK_ALLOW) {
        record(call, verdict.rule, grants->len > 0 && needs_grant(call));
    } else if (verdict.decision == NETWORK_ASK && is_approved_once(call)) {
        verdict.decision = NETWORK_ALLOW;
        record(call, "the user's approval of this one connection", false);
    }
    return verdict;
}

static bool is_settled(gpointer call)
{
    g_auto(NetworkVerdict) verdict = decide(call);
    return verdict.decision != NETWORK_ASK;
}

/* A name alone means both of the web's ports. */
static guint16 port_for_user(const NetworkRequest *request)
{
    return request->port == 80 || request->port == 443 ? 0 : request->port;
}

static void heed(const Answer *answer, gpointer data)
{
    const Call *call = data;
    const GateResult *result = &answer->result;
    if (!result->is_denied && (!result->is_approved || strcmp(result->scope, GATE_ONCE) == 0))
        return;
    g_autofree char *name = host_name_join(call->request.host, port_for_user(&call->request));
    g_autoptr(HostPattern) pattern = host_pattern_parse(name, NULL);
    g_autofree char *origin = g_strdup_printf("the user's answer to request %" G_GINT64_FORMAT, answer->id);
    if (pattern)
        grants_add(call->egress, pattern, result->is_denied, 0, origin);
    g_autoptr(GError) error = NULL;
    const JailFolder *folder = call->egress->folder;
    if (result->is_approved && strcmp(result->scope, "project") == 0 &&
        !policy_remember_host(folder->project.identity, call->request.host, port_for_user(&call->request),
                              &error)) {
        g_autofree char *sentence =
            g_strdup_printf("%s was allowed for jail %s only: %s", name, folder->name, error->message);
        mailbox_post(folder->project.worktree, sentence);
    }
}

static bool ask(Call *call, GError **error)
{
    g_autofree char *name = host_name_join(call->request.host, port_for_user(&call->request));
    g_autofree char *summary = g_strconcat("Connect to ", name, NULL);
    g_autofree char *wish = call_describe(call);
    g_autofree char *detail =
        g_strdup_printf("%s\nNo rule covers this host. Anything in the worktree could be sent to it.", wish);
    g_autofree char *subject = g_strconcat(call->request.method ? "http " : "tcp ", call->authority, NULL);
    Answer answer =
        call_ask(call,
                 (Question){{.kind = "network",
                             "network.connect",
                             call->authority,
                             summary,
                             detail,
                             .subject = subject,
                             .choices = {{"jail", "This jail", "allow it until this jail ends"},
                                         {"project", "Always", "allow it in every jail of this project"}},
                             .is_moot = is_settled,
                             .data = call},
                            .decided = heed},
                 error);
    if (answer.story)
        story_end(answer.story, "done\n");
    if (answer.result.is_approved && strcmp(answer.result.scope, GATE_ONCE) == 0) {
        g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&call->egress->lock);
        Destination *destination =
            destinations_ensure(call->egress->destinations, call->authority, &call->request);
        if (!destination)
            return fail(error, "refused: a jail may use %d hosts at once.", DESTINATIONS_MAX);
        g_array_append_val(destination->approved_once, call->serial);
    }
    return answer.result.is_approved || answer.is_moot;
}

static bool refuse(const Call *call, const NetworkVerdict *verdict, GError **error)
{
    g_autofree char *wish = call_describe(call);
    g_autofree char *summary = g_strdup_printf("%s: %s", wish, verdict->rule);
    egress_log(call->egress,
               (AuditEntry){.kind = "network",
                            "network.connect",
                            call->authority,
                            summary,
                            .decision = "refused",
                            .via = verdict->is_quiet ? "quiet rule" : "policy"},
               NULL);
    return fail(
        error,
        "refused: %s. This is the user's policy, not a fault: do not try another way. If the task needs it, "
        "tell the user; `jailctl explain URL` on the host shows the rule.",
        summary);
}

static bool admit(Call *call, GError **error)
{
    for (;;) {
        g_auto(NetworkVerdict) verdict = decide(call);
        call->is_quiet = verdict.is_quiet;
        if (verdict.decision != NETWORK_ASK)
            return verdict.decision == NETWORK_ALLOW || refuse(call, &verdict, error);
        if (!ask(call, error))
            return false;
    }
}

/* A server may ignore the upgrade and carry out the method, so any but a GET must be allowed as itself too.
 */
bool admit_request(Call *call, GError **error)
{
    if (call->upgraded_method && strcmp(call->upgraded_method, "GET") != 0) {
        call->request.method = call->upgraded_method;
        bool is_admitted = admit(call, error);
        call->request.method = NETWORK_UPGRADE;
        if (!is_admitted)
            return false;
    }
    return admit(call, error);
}
