#include "jaild/secrets/oauth.h"

#include <string.h>

#include "common/text.h"
#include "jaild/secrets/https.h"
#include "jaild/secrets/value.h"

#define RANDOM_LETTERS 64
#define SHA256_BYTES 32
#define LONGEST_LIFE_SECONDS (10LL * 366 * 24 * 60 * 60)
#define SHOWN_CHARACTERS 200

static void add_parameter(GString *query, const char *name, const char *value)
{
    g_string_append_printf(query, "%s%s=", query->len > 0 ? "&" : "", name);
    g_string_append_uri_escaped(query, value, NULL, FALSE);
}

/* `pairs` is name, value, name, value, up to a NULL name. */
static GString *as_form(const char *const *pairs)
{
    GString *form = g_string_new(NULL);
    for (; pairs[0]; pairs += 2)
        add_parameter(form, pairs[0], pairs[1]);
    return form;
}

static char *as_json(const char *const *pairs)
{
    g_autoptr(JsonObject) object = json_object_new();
    for (; pairs[0]; pairs += 2)
        json_object_set_string_member(object, pairs[0], pairs[1]);
    return value_print_object(object);
}

static char *challenge_of(const char *verifier)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    g_checksum_update(checksum, (const guchar *)verifier, -1);
    guint8 digest[SHA256_BYTES];
    gsize length = sizeof digest;
    g_checksum_get_digest(checksum, digest, &length);
    char *text = g_base64_encode(digest, length);
    return g_strdelimit(g_strdelimit(g_strdelimit(text, "+", '-'), "/", '_'), "=", '\0');
}

OauthAttempt *oauth_begin(const Provider *provider, const char *redirect, GError **error)
{
    g_autoptr(OauthAttempt) attempt = g_new0(OauthAttempt, 1);
    if (!(attempt->state = value_random(RANDOM_LETTERS, error)) ||
        !(attempt->verifier = value_random(RANDOM_LETTERS, error)))
        return NULL;
    attempt->redirect = g_strdup(redirect);
    g_autofree char *challenge = challenge_of(attempt->verifier);
    g_autoptr(GString) query =
        as_form((const char *[]){"response_type", "code", "client_id", provider->client_id, "redirect_uri",
                                 redirect, "scope", provider->scopes, "code_challenge", challenge,
                                 "code_challenge_method", "S256", "state", attempt->state, NULL});
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, provider->authorize);
    for (gpointer name, value; g_hash_table_iter_next(&iterator, &name, &value);)
        add_parameter(query, name, value);
    attempt->url = g_strconcat(provider->authorize_url, "?", query->str, NULL);
    return g_steal_pointer(&attempt);
}

void oauth_attempt_free(OauthAttempt *attempt)
{
    g_free(attempt->state);
    value_wipe(attempt->verifier);
    g_free(attempt->redirect);
    g_free(attempt->url);
    g_free(attempt);
}

/* ChatGPT may append a note of its own to the state. */
static bool check_state(const OauthAttempt *attempt, const char *untrusted_state, GError **error)
{
    return (untrusted_state && g_str_has_prefix(untrusted_state, attempt->state)) ||
           fail(error, "that answer does not belong to this login: its state is missing or different");
}

static OauthReply take_code(const char *untrusted_code, char **code, GError **error)
{
    bool is_code = untrusted_code && *untrusted_code;
    for (const char *at = untrusted_code; is_code && *at; at++)
        is_code = g_ascii_isgraph(*at);
    if (!is_code) {
        fail(error, "that answer holds no code");
        return OAUTH_REPLY_STRAY;
    }
    *code = g_strdup(untrusted_code);
    return OAUTH_REPLY_CODE;
}

OauthReply oauth_read_redirect(const OauthAttempt *attempt, const char *untrusted_url, char **code,
                               GError **error)
{
    const char *mark = strchr(untrusted_url, '?');
    g_autoptr(GHashTable) query =
        mark ? g_uri_parse_params(mark + 1, (gssize)strcspn(mark + 1, "#"), "&", G_URI_PARAMS_WWW_FORM, NULL)
             : NULL;
    if (!check_state(attempt, query ? g_hash_table_lookup(query, "state") : NULL, error))
        return OAUTH_REPLY_STRAY;
    const char *untrusted_refusal = g_hash_table_lookup(query, "error");
    if (!untrusted_refusal)
        return take_code(g_hash_table_lookup(query, "code"), code, error);
    const char *untrusted_reason = g_hash_table_lookup(query, "error_description");
    g_autofree char *reason =
        text_visible_short(untrusted_reason ? untrusted_reason : untrusted_refusal, SHOWN_CHARACTERS);
    fail(error, "the login was refused: %s", reason);
    return OAUTH_REPLY_REFUSAL;
}

OauthReply oauth_read_pasted(const OauthAttempt *attempt, const char *untrusted_text, char **code,
                             GError **error)
{
    g_autofree char *text = g_strstrip(g_strdup(untrusted_text));
    if (strchr(text, '?') || strstr(text, "://"))
        return oauth_read_redirect(attempt, text, code, error);
    /* A code alone has no state to check, but PKCE ties it to this attempt. */
    char *mark = strchr(text, '#');
    if (mark && !check_state(attempt, mark + 1, error))
        return OAUTH_REPLY_STRAY;
    return take_code(g_strdelimit(text, "#", '\0'), code, error);
}

/* The claims of a JWT, or NULL. Its signature is not checked: it came from the provider over TLS. */
static JsonObject *claims_of(const char *token)
{
    g_auto(GStrv) parts = g_strsplit(token ? token : "", ".", -1);
    if (g_strv_length(parts) != 3)
        return NULL;
    g_autofree char *padded = g_strconcat(g_strdelimit(g_strdelimit(parts[1], "-", '+'), "_", '/'),
                                          &"==="[(strlen(parts[1]) + 3) % 4], NULL);
    gsize length = 0;
    g_autofree guchar *json = g_base64_decode(padded, &length);
    return value_parse_object((const char *)json, length);
}

/* Follows `path` through objects, and through JWTs as if they were their claims. */
static char *find_text(JsonObject *answer, char *const *path)
{
    if (!path || !path[0])
        return NULL;
    g_autoptr(JsonObject) object = json_object_ref(answer);
    for (; object && path[1]; path++) {
        g_autoptr(JsonObject) outer = object;
        JsonObject *inner = value_object_member(outer, path[0]);
        object = inner ? json_object_ref(inner) : claims_of(value_string_member(outer, path[0]));
    }
    const char *text = value_string_member(object, path[0]);
    return text ? text_visible_short(text, SHOWN_CHARACTERS) : NULL;
}

static gint64 expiry_of(JsonObject *answer, const Tokens *tokens)
{
    gint64 seconds = value_number_member(answer, "expires_in");
    if (seconds <= 0) {
        /* Its own two times, so that our clock need not agree with the provider's. */
        g_autoptr(JsonObject) claims = claims_of(tokens->access);
        gint64 issued = value_number_member(claims, "iat");
        seconds = MAX(value_number_member(claims, "exp"), 0) -
                  (issued > 0 ? issued : tokens->obtained / G_TIME_SPAN_SECOND);
    }
    return seconds > 0 ? tokens->obtained + MIN(seconds, LONGEST_LIFE_SECONDS) * G_TIME_SPAN_SECOND : 0;
}

/* What an answer leaves out stays as it was. */
static bool take_tokens(const Provider *provider, JsonObject *answer, Tokens *tokens, GError **error)
{
    const char *access = value_string_member(answer, "access_token");
    const char *refresh = value_string_member(answer, "refresh_token");
    if (!access || (!refresh && !tokens->refresh))
        return fail(error, "the answer from %s holds no %s token", provider->title,
                    access ? "refresh" : "access");
    if (!value_check(access, strlen(access), "the new access token", error))
        return false;
    value_wipe(tokens->access);
    tokens->access = g_strdup(access);
    if (refresh) {
        value_wipe(tokens->refresh);
        tokens->refresh = g_strdup(refresh);
    }
    tokens->obtained = g_get_real_time();
    tokens->expires = expiry_of(answer, tokens);

    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, provider->variables);
    for (gpointer name, path; g_hash_table_iter_next(&iterator, &name, &path);) {
        g_autofree char *text = find_text(answer, path);
        if (text)
            json_object_set_string_member(tokens->variables, name, text);
    }
    return true;
}

/* Only a word such as invalid_grant. The agent may read it, and a description could quote the token. */
static const char *error_word(JsonObject *answer)
{
    JsonObject *details = value_object_member(answer, "error");
    const char *words[] = {value_string_member(answer, "error"), value_string_member(details, "code"),
                           value_string_member(details, "type")};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        if (words[i] && g_regex_match_simple("^[a-z_]{1,40}\\z", words[i], G_REGEX_RAW, 0))
            return words[i];
    return "no reason given";
}

static JsonObject *ask_for_tokens(const Provider *provider, bool is_json, const char *const *pairs,
                                  const char *const *environment, GError **error)
{
    g_autofree char *body = is_json ? as_json(pairs) : g_string_free(as_form(pairs), FALSE);
    g_auto(HttpsAnswer) answer = {0};
    if (!https_post(provider->token_url, is_json ? "application/json" : "application/x-www-form-urlencoded",
                    body, environment, &answer, error))
        return NULL;
    g_autoptr(JsonObject) object = value_parse_object(answer.body, answer.length);
    if (answer.status == 200 && object)
        return g_steal_pointer(&object);
    if (answer.status == 200)
        fail(error, "the answer from %s is not a JSON object", provider->title);
    else if (answer.status == 400 || answer.status == 401 || answer.status == 403)
        fail(error, "%s refused (status %ld, %s); run `jailctl login %s` on the host", provider->title,
             answer.status, error_word(object), provider->agent);
    else
        fail(error, "%s answered with status %ld; try again later", provider->title, answer.status);
    return NULL;
}

Tokens *oauth_redeem(const Provider *provider, const OauthAttempt *attempt, const char *code,
                     const char *const *environment, char **account, GError **error)
{
    const char *pairs[] = {"grant_type",
                           "authorization_code",
                           "code",
                           code,
                           "redirect_uri",
                           attempt->redirect,
                           "client_id",
                           provider->client_id,
                           "code_verifier",
                           attempt->verifier,
                           provider->sends_state ? "state" : NULL,
                           attempt->state,
                           NULL};
    g_autoptr(JsonObject) answer =
        ask_for_tokens(provider, provider->is_code_json, pairs, environment, error);
    g_autoptr(Tokens) tokens = tokens_new();
    if (!answer || !take_tokens(provider, answer, tokens, error)) {
        g_prefix_error(error, "cannot finish the login: ");
        return NULL;
    }
    *account = find_text(answer, provider->account);
    return g_steal_pointer(&tokens);
}

bool oauth_refresh(const Provider *provider, Tokens *tokens, const char *const *environment, GError **error)
{
    const char *pairs[] = {
        "grant_type", "refresh_token", "refresh_token", tokens->refresh, "client_id", provider->client_id,
        NULL};
    g_autoptr(JsonObject) answer =
        ask_for_tokens(provider, provider->is_refresh_json, pairs, environment, error);
    if (answer && take_tokens(provider, answer, tokens, error))
        return true;
    g_prefix_error(error, "cannot renew the login to %s: ", provider->agent);
    return false;
}
