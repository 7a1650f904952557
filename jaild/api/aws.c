/* Decodes AWS's protocols. An action becomes `:call /SERVICE/ACTION`, and any other request keeps its method
 * and gets the path /SERVICE/PATH, with S3's bucket in it wherever it was named.
 *
 * On AWS's own hosts the service is the host's, since the guest chooses the signature's scope freely. */
#include <string.h>

#include "jaild/api/call.h"
#include "jaild/api/sigv4.h"
#include "jaild/api/target.h"
#include "jaild/api/wildcard.h"

#define MAX_ACTIONS 8
#define UNREADABLE "unreadable"
#define LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

typedef struct {
    bool is_amazons;
    char *service;
    char *bucket; /* if the host names it */
} Endpoint;

static void endpoint_clear(Endpoint *endpoint)
{
    g_free(endpoint->service);
    g_free(endpoint->bucket);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Endpoint, endpoint_clear)

static char *without_domain(const char *host)
{
    static const char *const domains[] = {".amazonaws.com", ".amazonaws.com.cn", ".api.aws", ".on.aws",
                                          ".api.amazonwebservices.com.cn"};
    for (size_t i = 0; i < G_N_ELEMENTS(domains); i++)
        if (g_str_has_suffix(host, domains[i]))
            return g_strndup(host, strlen(host) - strlen(domains[i]));
    return NULL;
}

/* Some operations have a host of their own. */
static const char *service_of(const char *label)
{
    static const char *const aliases[][2] = {{"ddb", "dynamodb"},
                                             {"stream-logs|streaming-logs", "logs"},
                                             {"control-kinesis|data-kinesis", "kinesis"}};
    for (size_t i = 0; i < G_N_ELEMENTS(aliases); i++)
        if (wildcard_matches(aliases[i][0], label))
            return aliases[i][1];
    return label;
}

/* The service is the last label that is no region or variant. A customer names the ones before it. */
static Endpoint endpoint_of(const ApiRequest *request)
{
    g_autofree char *labels = without_domain(request->host);
    if (!labels) {
        g_autoptr(Sigv4) signature = sigv4_parse(head_get(request->head, "Authorization"));
        return (Endpoint){.service = g_strdup(signature ? signature->service : "unknown")};
    }
    char *dot = NULL;
    while ((dot = strrchr(labels, '.')) && !g_str_has_prefix(dot, ".s3") &&
           wildcard_matches("*-*-?|dualstack|vpce|fips|global|us-gov", dot + 1))
        *dot = '\0';
    char *label = dot ? dot + 1 : labels;
    if (g_str_has_suffix(label, "-fips"))
        label[strlen(label) - strlen("-fips")] = '\0';
    if (!wildcard_matches("s3|s3-*|s3express-*", label) || wildcard_matches("s3-control|s3-outposts", label))
        return (Endpoint){.is_amazons = true, .service = g_strdup(service_of(label))};
    char *bucket = dot ? g_strndup(labels, (gsize)(dot - labels)) : NULL;
    if (bucket && strstr(request->host, ".vpce.")) {
        char *private_link = g_strrstr(bucket, ".bucket.vpce-");
        if (private_link)
            *private_link = '\0';
        else if (g_str_has_prefix(bucket, "bucket.vpce-"))
            g_clear_pointer(&bucket, g_free);
    }
    return (Endpoint){.is_amazons = true, .service = g_strdup("s3"), .bucket = bucket};
}

static void add_action(GPtrArray *actions, const char *untrusted_name)
{
    bool is_name = *untrusted_name && strlen(untrusted_name) <= 128 &&
                   !untrusted_name[strspn(untrusted_name, LETTERS_AND_DIGITS)];
    const char *name = is_name && actions->len < MAX_ACTIONS ? untrusted_name : UNREADABLE;
    if (!g_ptr_array_find_with_equal_func(actions, name, g_str_equal, NULL))
        g_ptr_array_add(actions, g_strdup(name));
}

static void add_targets(GPtrArray *actions, const Head *head)
{
    for (guint i = 0; i < head->fields->len; i++) {
        const char *value = head_field(head, i)->value;
        if (!wildcard_matches_any_case("x?amz?target", head_field(head, i)->name))
            continue;
        const char *dot =
            g_str_has_prefix(value, "com.amazonaws.") ? strrchr(value, '.') : strchr(value, '.');
        add_action(actions, dot && !value[strspn(value, LETTERS_AND_DIGITS "._-")] ? dot + 1 : UNREADABLE);
    }
}

static void add_parameters(GPtrArray *actions, const Head *head, Body *body)
{
    g_auto(Values) values = values_none();
    values_add_query(&values, head->target, "Action|Operation");
    if (body)
        body_lookup_as_form(body, "Action|Operation", &values);
    for (guint i = 0; i < values.items->len; i++)
        add_action(actions, values.items->pdata[i]);
    if (values.unsure)
        add_action(actions, UNREADABLE);
}

/* Whether the request is in the very form of one of the protocols that name an action, so that it cannot also
 * be a REST request. */
static bool find_actions(const ApiRequest *request, const char *path, Body *body, GPtrArray *actions)
{
    const Head *head = request->head;
    bool is_root = !path[strspn(path, "/")], is_form = body_has_type(body, BODY_FORM_TYPE);
    bool is_post = g_str_equal(head->method, "POST"), is_get = wildcard_matches("GET|HEAD", head->method);
    bool is_bare_post = is_post && !*target_query(head->target);

    g_auto(GStrv) names = g_strsplit(path, "/", 6);
    bool is_cbor = g_strv_length(names) >= 5 && wildcard_matches("*/service/*/operation/*", path) && is_post;
    if (is_cbor)
        add_action(actions, strrchr(path, '/') + 1);
    add_targets(actions, head);
    guint named_outside = actions->len;
    /* EC2 and its kin heed an Action on any path. */
    add_parameters(actions, head, is_root || is_get || is_form || is_cbor ? body : NULL);

    if (is_cbor)
        return is_bare_post && g_strv_length(names) == 5 && g_str_equal(names[1], "service") &&
               (!head->has_body || body_has_type(body, "application/cbor")) &&
               g_strcmp0(head_get(head, "Smithy-Protocol"), "rpc-v2-cbor") == 0;
    if (!is_root || !actions->len)
        return false;
    if (named_outside)
        return is_bare_post && body_has_type(body, "application/x-amz-json-1.?*|application/x-amz-cbor-1.?");
    return is_get || (is_bare_post && is_form);
}

static Call *add_rest(GPtrArray *calls, const char *method, const char *service, const char *bucket,
                      const char *path)
{
    g_autofree char *whole = g_strconcat("/", service, bucket ? "/" : "", bucket ? bucket : "", path, NULL);
    return calls_add(calls, method, whole);
}

void aws_decode(const ApiRequest *request, const Call *plain, Body *body, GPtrArray *calls)
{
    const char *method = plain->method, *path = plain->path;
    g_auto(Endpoint) endpoint = endpoint_of(request);
    bool is_s3 = g_str_equal(endpoint.service, "s3");
    /* Other makers' S3 servers answer STS and IAM at their root. */
    bool may_name_action = is_s3 ? !endpoint.is_amazons && !path[strspn(path, "/")]
                                 : !wildcard_matches("execute-api|lambda-url", endpoint.service);

    g_autoptr(GPtrArray) actions = g_ptr_array_new_with_free_func(g_free);
    bool only_actions = may_name_action && find_actions(request, path, body, actions) && !is_s3;
    if (!only_actions)
        add_rest(calls, method, endpoint.service, endpoint.bucket, path);
    for (guint i = 0; i < actions->len; i++) {
        g_autofree char *action = g_strconcat("/", endpoint.service, "/", actions->pdata[i], NULL);
        calls_add(calls, ":call", action)->query_has_members = true;
    }
    /* They need not check the scope's service, either. */
    if (!only_actions && !is_s3 && !endpoint.is_amazons)
        add_rest(calls, method, "s3", NULL, path)->role = CALL_FLOOR;
}
