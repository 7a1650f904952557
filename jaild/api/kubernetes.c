/* Decodes a Kubernetes resource's path, as the API server does, into `:VERB
 * /GROUP/RESOURCE[/NAME[/PART...]]`, with the facts {namespace} and {kind}. The group of /api is "core". */
#include <string.h>

#include "jaild/api/call.h"
#include "jaild/api/wildcard.h"

static const char *verb_of(const char *method)
{
    if (wildcard_matches("GET|HEAD", method))
        return ":get";
    if (g_str_equal(method, "POST"))
        return ":create";
    if (wildcard_matches("PUT|PATCH", method))
        return ":update";
    return g_ascii_strcasecmp(method, "DELETE") == 0 ? ":delete" : ":other";
}

static char *singular(const char *resource)
{
    int length = (int)strlen(resource);
    if (g_str_has_suffix(resource, "ies"))
        return g_strdup_printf("%.*sy", length - 3, resource);
    if (g_str_has_suffix(resource, "sses"))
        return g_strndup(resource, (gsize)length - 2);
    return g_strndup(resource, (gsize)(length - g_str_has_suffix(resource, "s")));
}

static void append_segment(GString *path, const char *segment)
{
    g_string_append_uri_escaped(g_string_append_c(path, '/'), segment, NULL, FALSE);
}

void kubernetes_decode(const Call *plain, guint first_segment, GPtrArray *calls)
{
    if (plain->segments->len < first_segment + 3)
        return;
    char **at = (char **)plain->segments->pdata + first_segment;
    char **end = (char **)plain->segments->pdata + plain->segments->len;
    bool is_core = wildcard_matches_any_case("api", at[0]);
    if (!is_core && (!wildcard_matches_any_case("apis", at[0]) || end - at < 4))
        return;
    const char *group = is_core ? "core" : at[1];
    at += is_core ? 2 : 3;

    const char *verb = verb_of(plain->method), *namespace = NULL;
    if (end - at > 1 && wildcard_matches_any_case("watch|proxy", *at)) {
        verb = wildcard_matches_any_case("proxy", *at) ? ":other" : verb;
        at++;
    }
    if (end - at > 2 && wildcard_matches_any_case("namespaces", *at) &&
        !wildcard_matches("status|finalize", at[2])) {
        namespace = at[1];
        at += 2;
    }

    g_autofree char *kind = singular(*at);
    g_autoptr(GString) path = g_string_new(NULL);
    for (append_segment(path, group); at < end; at++)
        append_segment(path, *at);
    Call *call = calls_add(calls, verb, path->str);
    call_set_fact(call, "kind", kind);
    if (namespace)
        call_set_fact(call, "namespace", namespace);
}
