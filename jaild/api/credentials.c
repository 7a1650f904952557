#include "jaild/api/credentials.h"

#include <string.h>

#include "common/text.h"
#include "jaild/api/scrubber.h"
#include "jaild/api/sigv4.h"
#include "jaild/api/target.h"
#include "jaild/api/wildcard.h"

/* Some servers take _ for - in a name, hence the question marks. */
#define KEY_HEADERS                                                                                    \
    "authorization|*-authorization|*_authorization|*api?key|*apikey|*api?token|*auth?token|*auth?key|" \
    "*access?token|private?token|job?token|deploy?token|x?vault?token|x?amz?s3session?token|"          \
    "x?amz?sso?bearer?token|ocp?apim?subscription?key"
#define KEY_PARAMETERS                                                                                \
    "key|$key|api?key|apikey|api?token|access?token|accesstoken|auth?token|oauth?token|bearer?token|" \
    "private?token|job?token|client?secret|subscription-key"
#define PRESIGNED_PARAMETERS "X-Amz-Credential|AWSAccessKeyId"
#define SESSION_COOKIES "*sess*=?*|*token*=?*|*auth*=?*|*jwt*=?*|*sid=?*|*key=?*|*remember*=?*"
#define KNOWN_TOKENS "gh?_*|github_pat_*|glpat-*|npm_*|pypi-*|sk-*|sk_*"
/* Beside a key that is sent as the user's name, the password is a filler such as x-oauth-basic. */
#define MAX_FILLER_BYTES 15

/* What follows the scheme, if there is one. */
static const char *after_scheme(const char *value)
{
    const char *at = value;
    while (g_ascii_isalpha(*at) || *at == '-')
        at++;
    return *at == ' ' ? at + strspn(at, " ") : value;
}

static char *swap_in_basic(const char *encoded, const char *placeholder, const char *token)
{
    gsize length = 0;
    g_autofree guchar *bytes = g_base64_decode(encoded, &length);
    g_autofree char *user = g_strndup((char *)bytes, length);
    if (!user || strlen(user) != length)
        return NULL;
    char *colon = strchr(user, ':');
    const char *password = colon ? colon + 1 : "";
    if (colon)
        *colon = '\0';
    bool in_user = g_str_equal(user, placeholder), in_password = g_str_equal(password, placeholder);
    if (in_password ? !in_user && wildcard_matches(KNOWN_TOKENS, user)
                    : !in_user || strlen(password) > MAX_FILLER_BYTES)
        return NULL;
    g_autofree char *pair =
        g_strconcat(in_user ? token : user, colon ? ":" : "", in_password ? token : password, NULL);
    g_autofree char *swapped = g_base64_encode((guchar *)pair, strlen(pair));
    return g_strconcat("Basic ", swapped, NULL);
}

/* A header's value with `token` for `placeholder`. NULL unless the placeholder is its only key. */
static char *swap(const char *untrusted_value, const char *placeholder, const char *token)
{
    const char *key = after_scheme(untrusted_value);
    if (g_str_equal(key, placeholder))
        return g_strdup_printf("%.*s%s", (int)(key - untrusted_value), untrusted_value, token);
    if (g_ascii_strncasecmp(untrusted_value, "Basic ", strlen("Basic ")) == 0)
        return swap_in_basic(key, placeholder, token);
    return NULL;
}

/* Any AWS signature counts, so that credentials_check() can say what is wrong with it. */
static bool is_signed_by(const char *untrusted_value, const char *key_id)
{
    g_autofree char *version_4 = g_strconcat("Credential=", key_id, "/", NULL);
    g_autofree char *version_2 = g_strconcat("AWS ", key_id, ":", NULL);
    return (g_str_has_prefix(untrusted_value, "AWS4-") && strstr(untrusted_value, version_4)) ||
           g_str_has_prefix(untrusted_value, version_2);
}

static bool holds_placeholder(const CredentialSlot *slot, const char *untrusted_value)
{
    if (slot->is_aws)
        return is_signed_by(untrusted_value, slot->placeholder);
    g_autofree char *swapped = swap(untrusted_value, slot->placeholder, "");
    return swapped != NULL;
}

static const char *header_of(const CredentialSlot *slot)
{
    return slot->is_aws || !slot->header ? "Authorization" : slot->header;
}

static bool refuse_foreign(const GPtrArray *slots, const char *kind, const char *untrusted_name,
                           GError **error)
{
    const CredentialSlot *slot = slots->pdata[0];
    g_autofree char *name = text_visible_short(untrusted_name, 60);
    g_autofree char *secret = text_visible(slot->name);
    return fail(error,
                "The %s %s holds a key that is not this jail's. This host takes only the jail's own: send "
                "the placeholder of the secret \"%s\", as it is in the environment, in the %s header.",
                kind, name, secret, header_of(slot));
}

static bool has_session_cookie(const char *untrusted_value)
{
    g_auto(GStrv) cookies = g_strsplit_set(untrusted_value, ";,", -1);
    for (char **cookie = cookies; *cookie; cookie++)
        if (wildcard_matches_any_case(SESSION_COOKIES, *cookie))
            return true;
    return false;
}

static bool find_in_field(const GPtrArray *slots, const Field *field, const CredentialSlot **used,
                          GError **error)
{
    if (g_ascii_strcasecmp(field->name, "Cookie") == 0 && has_session_cookie(field->value)) {
        bool is_ours = false;
        for (guint i = 0; i < slots->len; i++)
            is_ours |= holds_placeholder(slots->pdata[i], field->value);
        if (!is_ours)
            return refuse_foreign(slots, "header", field->name, error);
    }
    bool is_for_keys = wildcard_matches_any_case(KEY_HEADERS, field->name);
    for (guint i = 0; i < slots->len; i++)
        is_for_keys |= g_ascii_strcasecmp(field->name, header_of(slots->pdata[i])) == 0;
    if (!is_for_keys || wildcard_matches_any_case("|Bearer|token", field->value))
        return true;

    bool is_ours = false;
    for (guint i = 0; i < slots->len; i++) {
        const CredentialSlot *slot = slots->pdata[i];
        if (!holds_placeholder(slot, field->value))
            continue;
        is_ours = true;
        /* A signature wins, because the request is classified by it. */
        if (g_ascii_strcasecmp(field->name, header_of(slot)) == 0 && (!*used || slot->is_aws))
            *used = slot;
    }
    return is_ours || refuse_foreign(slots, "header", field->name, error);
}

static bool is_placeholder(const GPtrArray *slots, const char *text, size_t length)
{
    for (guint i = 0; i < slots->len; i++) {
        const CredentialSlot *slot = slots->pdata[i];
        if (strlen(slot->placeholder) == length && memcmp(slot->placeholder, text, length) == 0)
            return true;
    }
    return false;
}

static bool check_query(const GPtrArray *slots, const Head *head, const CredentialSlot *used, GError **error)
{
    bool has_action = false, has_old_signature = false;
    g_auto(Pairs) pairs = pairs_of_query(head->target);
    while (pairs_next(&pairs)) {
        g_autofree char *value = pairs_value(&pairs);
        has_action |= wildcard_matches_any_case("Action|Operation", pairs.name);
        if (wildcard_matches_any_case(PRESIGNED_PARAMETERS, pairs.name)) {
            if (is_placeholder(slots, value, strcspn(value, "/")))
                return fail(error, "This URL was presigned in the jail, with a placeholder, so no server "
                                   "would take it. Send the request itself with an AWS client instead.");
            bool is_old = !strchr(value, '/');
            has_old_signature |= is_old;
            /* Services hand out such links for downloads. */
            if (used || !wildcard_matches("GET|HEAD", head->method) ||
                !(is_old || g_str_has_suffix(value, "/s3/aws4_request")))
                return refuse_foreign(slots, "parameter", pairs.name, error);
        } else if (wildcard_matches_any_case(KEY_PARAMETERS, pairs.name) && *value &&
                   !is_placeholder(slots, value, strlen(value)) &&
                   !(used && used->is_aws && g_str_equal(pairs.name, "key"))) {
            return refuse_foreign(slots, "parameter", pairs.name, error);
        }
    }
    return !(has_old_signature && has_action) || refuse_foreign(slots, "parameter", "AWSAccessKeyId", error);
}

bool credentials_find(const GPtrArray *slots, const Head *head, const CredentialSlot **used, GError **error)
{
    *used = NULL;
    if (!slots || !slots->len)
        return true;
    const CredentialSlot *found = NULL;
    for (guint i = 0; i < head->fields->len; i++)
        if (!find_in_field(slots, head_field(head, i), &found, error))
            return false;
    if (found && head_count(head, header_of(found)) > 1)
        return fail(error, "This request has more than one %s header. Send only one.", header_of(found));
    if (!check_query(slots, head, found, error))
        return false;
    *used = found;
    return true;
}

bool credentials_check(const CredentialSlot *slot, const Head *head, bool *needs_body, GError **error)
{
    *needs_body = false;
    return !slot->is_aws || sigv4_check(head, needs_body, error);
}

void credentials_drop_unused(const GPtrArray *slots, const CredentialSlot *used, Head *head)
{
    for (guint i = 0; i < slots->len; i++)
        if (g_ascii_strcasecmp(header_of(slots->pdata[i]), header_of(used)) != 0)
            head_remove(head, header_of(slots->pdata[i]));
}

static bool fits_in_header(const char *text)
{
    for (const char *at = text; at && *at; at++)
        if (g_ascii_iscntrl(*at))
            return false;
    return true;
}

bool credentials_inject(const CredentialSlot *slot, const Credential *credential, Head *head, GBytes *body,
                        GDateTime *now, GPtrArray *spellings, GError **error)
{
    if (!credential->token || !*credential->token || (slot->is_aws && !credential->aws_key_id))
        return fail(error, "The secret \"%s\" has no value on the host.", slot->name);
    if (!fits_in_header(credential->token) || !fits_in_header(credential->aws_key_id) ||
        !fits_in_header(credential->aws_session_token))
        return fail(error,
                    "The secret \"%s\" holds a line break or another control character, so it cannot "
                    "be sent in a header.",
                    slot->name);

    /* credentials_find() saw that these hold only placeholders, which a server would turn down. */
    const char *header = header_of(slot);
    for (guint i = head->fields->len; i-- > 0;) {
        const char *name = head_field(head, i)->name;
        if (wildcard_matches_any_case(KEY_HEADERS, name) && g_ascii_strcasecmp(name, header) != 0)
            g_array_remove_index(head->fields, i);
    }
    if (slot->is_aws)
        return sigv4_sign(credential, head, body, now, spellings, error);

    const char *theirs = head_get(head, header);
    g_autofree char *value = theirs ? swap(theirs, slot->placeholder, credential->token) : NULL;
    if (!value)
        return fail(error, "The %s header does not hold the placeholder of the secret \"%s\".", header,
                    slot->name);
    head_set(head, header, value);
    g_ptr_array_add(spellings, g_strdup(credential->token));
    /* Alone it is too short to look for, but with its scheme or user it may not be. */
    if (strlen(credential->token) < SCRUBBER_MIN_BYTES)
        g_ptr_array_add(spellings, g_steal_pointer(&value));
    return true;
}

bool credentials_is_secret_parameter(const char *name)
{
    return wildcard_matches_any_case(
        KEY_PARAMETERS "|" PRESIGNED_PARAMETERS "|token|*security?token|*signature|sig|*password", name);
}
