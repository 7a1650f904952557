/* What no request may do, whatever it carries. */
#include "jaild/api/operation.h"
#include "jaild/api/target.h"
#include "jaild/api/wildcard.h"

#include "common/text.h"

#define OVERRIDE_HEADERS                                                                                 \
    "*method?override|x?http?method|x?method|x?original?method|x?forwarded?method|x?original?ur?|"       \
    "x?rewrite?ur?|x?override?ur?|x?forwarded?ur?|x?forwarded?path|x?forwarded?prefix|x?forwarded?host|" \
    "x?original?host|x?host|x?http?host?override|x?envoy?original?path|x?replaced?path"
#define OVERRIDE_PARAMETERS "_method|_method[*|.method| method|$httpMethod|_HttpMethod|*method?override"

static bool refuse_push(GError **error)
{
    return fail(error, "A git push over HTTP is never sent. Use plain `git push` with a remote that this "
                       "repository had when the jail started, and the user will be asked.");
}

static bool refuse_override(const char *kind, const char *untrusted_name, GError **error)
{
    g_autofree char *name = text_visible_short(untrusted_name, 60);
    return fail(error,
                "The %s %s asks the server to take this request for another one. Send the method and the "
                "URL that you mean instead.",
                kind, name);
}

static bool names_receive_pack(const char *target)
{
    bool dotted = false;
    g_autofree char *loose = target_loose_path(target, &dotted);
    g_autofree char *path = target_path(target);
    g_autofree char *decoded = target_decode(path, strlen(path), false);
    return wildcard_matches_any_case("*/git-receive-pack*", loose) ||
           wildcard_matches_any_case("*/git-receive-pack*", decoded);
}

bool operation_screen(const Head *head, GError **error)
{
    /* A page or a file of that name can be fetched. */
    if (!wildcard_matches("GET|HEAD", head->method) && names_receive_pack(head->target))
        return refuse_push(error);

    for (guint i = 0; i < head->fields->len; i++) {
        const Field *field = head_field(head, i);
        if (wildcard_matches_any_case(OVERRIDE_HEADERS, field->name))
            return refuse_override("header", field->name, error);
        if (wildcard_matches_any_case("content-type", field->name) &&
            wildcard_matches_any_case("*x-git-receive-pack*", field->value))
            return refuse_push(error);
    }

    g_auto(Pairs) pairs = pairs_of_query(head->target);
    while (pairs_next(&pairs)) {
        if (wildcard_matches_any_case(OVERRIDE_PARAMETERS, pairs.name))
            return refuse_override("parameter", pairs.name, error);
        if (wildcard_matches_any_case("*service|service[*", pairs.name)) {
            g_autofree char *service = pairs_value(&pairs);
            if (wildcard_matches_any_case("*receive*pack*", service))
                return refuse_push(error);
        }
    }
    return true;
}
