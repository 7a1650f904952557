/* A request that is to carry a real credential: its budget, the deploy gate, and its outcome. */
#include <string.h>

#include "common/text.h"
#include "jaild/egress/state.h"
#include "jaild/gate/answer.h"

#define GRANT_MINUTES 10
#define MAX_TEXT_CHARACTERS 1200

typedef struct {
    char *scope; /* the secret, host and operation */
    char *prefix;
    gint64 expires;
    gint64 request;
} DeployGrant;

typedef struct {
    Call *call;
    HeldSecret *secret;
    bool is_read, is_delete;
    char *operation, *target, *summary, *detail, *prefix;
    char *scope;
    gint64 id;    /* of its row in the log */
    Story *story; /* if the user approved it */
} Deploy;

static void deploy_clear(Deploy *deploy)
{
    g_free(deploy->operation);
    g_free(deploy->target);
    g_free(deploy->summary);
    g_free(deploy->detail);
    g_free(deploy->prefix);
    g_free(deploy->scope);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Deploy, deploy_clear)

static void grant_free(gpointer data)
{
    DeployGrant *grant = data;
    g_free(grant->scope);
    g_free(grant->prefix);
    g_free(grant);
}

GPtrArray *deploy_grants_new(void)
{
    return g_ptr_array_new_with_free_func(grant_free);
}

static char *checked_text(const Call *call, const char *key)
{
    const char *untrusted_text = call_text(call->untrusted_question, key);
    return text_visible_short(untrusted_text ? untrusted_text : "", MAX_TEXT_CHARACTERS);
}

static void read_question(Deploy *deploy)
{
    const Call *call = deploy->call;
    const char *effect = call_text(call->untrusted_question, "effect");
    if ((deploy->is_read = g_strcmp0(effect, "read") == 0))
        return;
    deploy->is_delete = g_strcmp0(effect, "delete") == 0;
    deploy->operation = checked_text(call, "operation");
    deploy->target = checked_text(call, "operation-target");
    deploy->summary = checked_text(call, "summary");
    if (g_strcmp0(effect, "change") == 0 && call_text(call->untrusted_question, "prefix"))
        deploy->prefix = checked_text(call, "prefix");
    const char *untrusted_detail = call_text(call->untrusted_question, "detail");
    g_autofree char *detail = text_visible_lines(untrusted_detail ? untrusted_detail : "");
    deploy->detail = g_strdup_printf("On %s, as: %s\n%s", call->authority,
                                     secret_identity(deploy->secret->secret), detail);
    deploy->scope = g_strjoin(" ", deploy->secret->rule->name, call->authority, deploy->operation, NULL);
}

static const char *kind_of(const Deploy *deploy)
{
    return deploy->is_delete ? "delete" : "deploy";
}

static bool has_budget(gpointer data)
{
    const Deploy *deploy = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&deploy->call->egress->lock);
    return deploy->secret->requests_left > 0;
}

static bool take_from_budget(const Deploy *deploy)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&deploy->call->egress->lock);
    bool has_some = deploy->secret->requests_left > 0;
    deploy->secret->requests_left -= has_some;
    return has_some;
}

static void renew_budget(const Answer *answer, gpointer data)
{
    const Deploy *deploy = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&deploy->call->egress->lock);
    if (answer->result.is_approved)
        deploy->secret->requests_left = deploy->secret->rule->budget;
}

static bool spend_budget(Deploy *deploy, GError **error)
{
    const SecretRule *rule = deploy->secret->rule;
    while (rule->budget && !take_from_budget(deploy)) {
        g_autofree char *wish = call_describe(deploy->call);
        g_autofree char *summary = g_strdup_printf(
            "Allow %" G_GUINT64_FORMAT " more requests with the secret %s", rule->budget, rule->name);
        g_autofree char *detail = g_strdup_printf("Its budget is spent.\nAs: %s\nNext: %s",
                                                  secret_identity(deploy->secret->secret), wish);
        g_autofree char *subject = g_strconcat("budget ", rule->name, NULL);
        Answer answer = call_ask(deploy->call,
                                 (Question){{.kind = "deploy",
                                             "secret.budget",
                                             rule->name,
                                             summary,
                                             detail,
                                             .subject = subject,
                                             .is_moot = has_budget,
                                             .data = deploy},
                                            .decided = renew_budget},
                                 error);
        if (answer.story)
            story_end(answer.story, "done\n");
        if (!answer.result.is_approved && !answer.is_moot)
            return false;
    }
    return true;
}

/* The request whose approval covers this one, or 0. */
static gint64 find_grant(const Deploy *deploy)
{
    Egress *egress = deploy->call->egress;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&egress->lock);
    for (guint i = 0; deploy->prefix && i < egress->deploy_grants->len; i++) {
        const DeployGrant *grant = egress->deploy_grants->pdata[i];
        if (g_get_real_time() < grant->expires && strcmp(grant->scope, deploy->scope) == 0 &&
            g_str_has_prefix(deploy->target, grant->prefix))
            return grant->request;
    }
    return 0;
}

static bool is_granted(gpointer deploy)
{
    return find_grant(deploy) != 0;
}

static void add_grant(const Answer *answer, gpointer data)
{
    const Deploy *deploy = data;
    if (!answer->result.is_approved || strcmp(answer->result.scope, GATE_ONCE) == 0)
        return;
    DeployGrant grant = {g_strdup(deploy->scope), g_strdup(deploy->prefix),
                         g_get_real_time() + GRANT_MINUTES * G_TIME_SPAN_MINUTE, answer->id};
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&deploy->call->egress->lock);
    g_ptr_array_add(deploy->call->egress->deploy_grants, g_memdup2(&grant, sizeof grant));
}

static gint64 log_decision(const Deploy *deploy, const char *decision, const char *via, const char *reason,
                           GError **error)
{
    g_autofree char *detail = g_strjoin("\n", reason, deploy->detail, NULL);
    return egress_log(deploy->call->egress,
                      (AuditEntry){.kind = kind_of(deploy),
                                   deploy->operation,
                                   deploy->target,
                                   deploy->summary,
                                   detail,
                                   decision,
                                   .via = via},
                      error);
}

static Answer ask(Deploy *deploy, GError **error)
{
    g_autofree char *subject =
        g_strjoin(" ", deploy->scope, deploy->prefix ? deploy->prefix : deploy->target, NULL);
    g_autofree char *meaning = g_strdup_printf("allow %s on %s* for %d minutes", deploy->operation,
                                               deploy->prefix ? deploy->prefix : "", GRANT_MINUTES);
    return call_ask(deploy->call,
                    (Question){{.kind = kind_of(deploy),
                                deploy->operation,
                                deploy->target,
                                deploy->summary,
                                deploy->detail,
                                .destructive = deploy->is_delete,
                                .subject = subject,
                                .choices = {{deploy->prefix ? "similar" : NULL, "Approve similar", meaning}},
                                .is_moot = is_granted,
                                .data = deploy},
                               .decided = add_grant},
                    error);
}

static bool approve(Deploy *deploy, GError **error)
{
    const char *action = deploy->call->policy->action;
    for (;;) {
        gint64 grant = find_grant(deploy);
        if (action || grant) {
            g_autofree char *reason =
                action ? g_strdup_printf("Covered by the approval of the action %s", action)
                       : g_strdup_printf("Covered by the approval of request %" G_GINT64_FORMAT, grant);
            return (deploy->id =
                        log_decision(deploy, "allowed", action ? "action" : "grant", reason, error)) != 0;
        }
        g_autoptr(GError) refusal = NULL;
        Answer answer = ask(deploy, &refusal);
        if (refusal && !answer.is_own) {
            g_prefix_error(&refusal, "refused: it waited behind a request like it, and ");
            log_decision(deploy, "refused", "gate", refusal->message, NULL);
        }
        if (refusal) {
            g_propagate_error(error, g_steal_pointer(&refusal));
            return false;
        }
        if (answer.story) {
            deploy->id = answer.id;
            deploy->story = answer.story;
            return true;
        }
    }
}

static bool fetch(const Deploy *deploy, SecretValue *value, GError **error)
{
    g_autoptr(GError) cause = NULL;
    secret_value_clear(value);
    if (secret_fetch(deploy->secret->secret, value, &cause))
        return true;
    g_autofree char *sentence =
        g_strdup_printf("the host cannot get the secret %s: %s", deploy->secret->rule->name, cause->message);
    egress_log(
        deploy->call->egress,
        (AuditEntry){
            .kind = "network", "secret.fetch", deploy->secret->rule->name, sentence, .outcome = "failed"},
        NULL);
    return fail(error, "refused: %s. Tell the user.", sentence);
}

/* Returns the server's status; 0 if the request was not sent, and -1 if that is not known. */
static int hand_over(const Deploy *deploy, const SecretValue *value)
{
    const Call *call = deploy->call;
    g_auto(GVariantDict) answer = G_VARIANT_DICT_INIT(NULL);
    g_variant_dict_insert(&answer, "is-approved", "b", deploy->story != NULL);
    const char *const parts[][2] = {{"token", value->token},
                                    {"aws-key-id", value->aws_key_id},
                                    {"aws-session-token", value->aws_session_token}};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        if (parts[i][1])
            g_variant_dict_insert(&answer, parts[i][0], "^ay", parts[i][1]);
    if (!call_send(call->socket, g_variant_dict_end(&answer), -1))
        return 0;
    g_autoptr(GVariant) report = call_receive(call->socket, NULL);
    int status = -1;
    if (report)
        g_variant_lookup(report, "status", "i", &status);
    return status;
}

static void conclude(const Deploy *deploy, int status)
{
    const char *outcome = status < 0 || status >= 500    ? "unknown"
                          : status == 0 || status >= 400 ? "failed"
                                                         : "succeeded";
    g_autofree char *report =
        status > 0
            ? g_strdup_printf("The server answered %d.", status)
            : g_strdup(status == 0 ? "It was not sent." : "No response came; it may have been carried out.");
    audit_append(deploy->call->egress->audit,
                 &(AuditEntry){deploy->call->egress->folder->name, kind_of(deploy), deploy->operation,
                               deploy->target, deploy->summary, report, .outcome = outcome,
                               .request = deploy->id},
                 NULL);
    if (deploy->story) {
        story_say(report, deploy->story);
        story_end(deploy->story, status > 0 ? "done\n" : "failed\n");
    }
}

bool deploy_serve(Call *call, GError **error)
{
    const NetworkRequest *request = &call->request;
    g_auto(Deploy) deploy = {
        call, .secret = egress_find_secret(call->egress, request->secret, request->host, request->port)};
    if (!deploy.secret)
        return fail(error, "refused: this host has no such secret.");
    read_question(&deploy);
    /* Fetched first, so that nobody is asked about a request that cannot be sent; and again, as it may be old
     * by then. */
    g_auto(SecretValue) value = {NULL, NULL, NULL};
    if (!fetch(&deploy, &value, error) || !spend_budget(&deploy, error) ||
        (!deploy.is_read && !approve(&deploy, error)))
        return false;
    bool is_ready = !call->was_asked || (admit_request(call, error) && fetch(&deploy, &value, error));
    int status = is_ready ? hand_over(&deploy, &value) : 0;
    if (status == 401)
        secret_note_rejected(deploy.secret->secret, &value);
    if (!deploy.is_read)
        conclude(&deploy, status);
    return is_ready;
}
