#include "jaild/api/sigv4.h"

#include <string.h>

#include "jaild/api/target.h"
#include "jaild/api/wildcard.h"

#define ALGORITHM "AWS4-HMAC-SHA256"
#define PAYLOAD_HEADER "X-Amz-Content-Sha256"
#define DIGEST_BYTES 32
/* What the gateway or a proxy may change on the way. */
#define NEVER_SIGNED "authorization|accept-encoding|expect|te|trailer|user-agent|x-amzn-trace-id|cookie"
/* A shorter key id is a name that someone chose, such as a user's, which a response may well hold. */
#define GENERATED_KEY_ID_BYTES 16

static bool is_scope_word(const char *text)
{
    return strlen(text) <= 64 &&
           !text[strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_")];
}

Sigv4 *sigv4_parse(const char *untrusted_authorization)
{
    if (!untrusted_authorization || !g_str_has_prefix(untrusted_authorization, ALGORITHM " "))
        return NULL;
    g_auto(GStrv) parts = g_strsplit(untrusted_authorization + strlen(ALGORITHM), ",", 4);
    if (g_strv_length(parts) != 3)
        return NULL;
    const char *credential = NULL, *headers = NULL;
    for (char **part = parts; *part; part++) {
        if (g_str_has_prefix(g_strstrip(*part), "Credential="))
            credential = strchr(*part, '=') + 1;
        else if (g_str_has_prefix(*part, "SignedHeaders="))
            headers = strchr(*part, '=') + 1;
        else if (!g_str_has_prefix(*part, "Signature="))
            return NULL;
    }
    if (!credential || !headers)
        return NULL;
    g_auto(GStrv) scope = g_strsplit(credential, "/", 6);
    if (g_strv_length(scope) != 5 || !is_scope_word(scope[2]) || !is_scope_word(scope[3]) || !*scope[3] ||
        !g_str_equal(scope[4], "aws4_request"))
        return NULL;
    Sigv4 *signature = g_new(Sigv4, 1);
    *signature = (Sigv4){g_strdup(scope[0]), g_strdup(scope[2]), g_strdup(scope[3]),
                         g_strsplit(headers, ";", HEAD_MAX_FIELDS)};
    return signature;
}

void sigv4_free(Sigv4 *signature)
{
    g_free(signature->key_id);
    g_free(signature->region);
    g_free(signature->service);
    g_strfreev(signature->signed_headers);
    g_free(signature);
}

static bool is_digest(const char *text)
{
    return strlen(text) == (size_t)DIGEST_BYTES * 2 && !text[strspn(text, "0123456789abcdefABCDEF")];
}

bool sigv4_check(const Head *head, bool *needs_body, GError **error)
{
    const char *authorization = head_get(head, "Authorization");
    if (authorization && g_str_has_prefix(authorization, "AWS4-ECDSA-"))
        return fail(error, "This request is signed with SigV4A, which the jail cannot sign again. Use a "
                           "regional endpoint instead of a multi-region one.");
    g_autoptr(Sigv4) signature = sigv4_parse(authorization);
    if (!signature)
        return fail(error, "This request's AWS signature is not a well-formed " ALGORITHM " one, the only "
                           "kind that the jail can sign again. Set the client to Signature Version 4.");
    const char *payload = head_get(head, PAYLOAD_HEADER);
    if (payload && g_str_has_prefix(payload, "STREAMING-AWS4-"))
        return fail(error, "This request signs each chunk of its body, which the jail cannot sign again. "
                           "Turn off chunked encoding or payload signing in the client, or use the AWS CLI.");
    if (head_count(head, PAYLOAD_HEADER) > 1 ||
        (payload && !is_digest(payload) &&
         !wildcard_matches("UNSIGNED-PAYLOAD|STREAMING-UNSIGNED-PAYLOAD-TRAILER", payload)))
        return fail(error, "This request's " PAYLOAD_HEADER " must be one SHA-256, UNSIGNED-PAYLOAD or "
                           "STREAMING-UNSIGNED-PAYLOAD-TRAILER.");
    *needs_body = !payload && head->has_body;
    return true;
}

/* With `decode`, an escape stands for its byte, so that the text ends up encoded exactly once. */
static void append_encoded(GString *out, const char *text, size_t length, bool decode)
{
    for (size_t i = 0; i < length; i++) {
        int byte = (guchar)text[i];
        if (decode && byte == '%' && i + 2 < length && g_ascii_isxdigit(text[i + 1]) &&
            g_ascii_isxdigit(text[i + 2])) {
            byte = g_ascii_xdigit_value(text[i + 1]) * 16 + g_ascii_xdigit_value(text[i + 2]);
            i += 2;
        }
        if (g_ascii_isalnum(byte) || (byte && strchr("-._~", byte)))
            g_string_append_c(out, (char)byte);
        else
            g_string_append_printf(out, "%%%02X", byte);
    }
}

/* S3 takes the path as it is. The other services tidy it, and encode its escapes a second time. */
static void append_path(GString *out, const char *target, bool is_s3)
{
    g_autofree char *path = target_path(target);
    g_auto(GStrv) names = g_strsplit(path + (*path == '/'), "/", -1);
    g_autoptr(GPtrArray) kept = g_ptr_array_new();
    for (char **name = names; *name; name++) {
        if (is_s3 || !wildcard_matches("|.|..", *name))
            g_ptr_array_add(kept, *name);
        else if (g_str_equal(*name, "..") && kept->len)
            g_ptr_array_remove_index(kept, kept->len - 1);
    }
    for (guint i = 0; i < kept->len; i++)
        append_encoded(g_string_append_c(out, '/'), kept->pdata[i], strlen(kept->pdata[i]), is_s3);
    if (!kept->len || (!is_s3 && g_str_has_suffix(path, "/")))
        g_string_append_c(out, '/');
}

static int compare_strings(gconstpointer a, gconstpointer b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static void append_query(GString *out, const char *target)
{
    g_auto(GStrv) pairs = g_strsplit(target_query(target), "&", -1);
    g_autoptr(GPtrArray) sorted = g_ptr_array_new_with_free_func(g_free);
    for (char **pair = pairs; *pair; pair++) {
        if (!**pair)
            continue;
        size_t name_length = strcspn(g_strdelimit(*pair, "+", ' '), "=");
        const char *value = *pair + name_length + ((*pair)[name_length] == '=');
        GString *encoded = g_string_new(NULL);
        append_encoded(encoded, *pair, name_length, true);
        /* A space sorts before all that can be in a name, which = does not. */
        append_encoded(g_string_append_c(encoded, ' '), value, strlen(value), true);
        g_ptr_array_add(sorted, g_string_free(encoded, FALSE));
    }
    g_ptr_array_sort(sorted, compare_strings);
    for (guint i = 0; i < sorted->len; i++)
        g_string_append_printf(out, "%s%s", i ? "&" : "", g_strdelimit(sorted->pdata[i], " ", '='));
}

/* Host, and of the fields that are really sent, those that AWS wants signed or the client did sign. */
static GStrv names_to_sign(const Head *head, const Sigv4 *theirs)
{
    GPtrArray *names = g_ptr_array_new();
    g_ptr_array_add(names, g_strdup("host"));
    for (guint i = 0; i < head->fields->len; i++) {
        g_autofree char *name = g_ascii_strdown(head_field(head, i)->name, -1);
        bool wanted = g_str_has_prefix(name, "x-amz-") ||
                      g_strv_contains((const char *const *)theirs->signed_headers, name);
        if (wanted && !wildcard_matches(NEVER_SIGNED, name) &&
            !g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL))
            g_ptr_array_add(names, g_steal_pointer(&name));
    }
    g_ptr_array_sort(names, compare_strings);
    g_ptr_array_add(names, NULL);
    return (GStrv)g_ptr_array_free(names, FALSE);
}

static void append_values(GString *out, const Head *head, const char *name)
{
    const char *separator = "";
    for (guint i = 0; i < head->fields->len; i++) {
        if (g_ascii_strcasecmp(head_field(head, i)->name, name) != 0)
            continue;
        g_string_append(out, separator);
        separator = ",";
        g_autofree char *value = g_strstrip(g_strdelimit(g_strdup(head_field(head, i)->value), "\t", ' '));
        for (const char *at = value; *at; at++)
            if (at[0] != ' ' || at[1] != ' ')
                g_string_append_c(out, *at);
    }
}

static char *hash_request(const Head *head, GBytes *body, const char *service, GStrv names,
                          const char *name_list)
{
    g_autoptr(GString) text = g_string_new(head->method);
    append_path(g_string_append_c(text, '\n'), head->target, wildcard_matches("s3|s3-*|s3express", service));
    append_query(g_string_append_c(text, '\n'), head->target);
    for (char **name = names; *name; name++) {
        g_string_append_printf(text, "\n%s:", *name);
        if (g_str_equal(*name, "host"))
            g_string_append(text, head->authority);
        else
            append_values(text, head, *name);
    }
    g_autofree char *payload = g_strdup(head_get(head, PAYLOAD_HEADER));
    if (!payload)
        payload = body ? g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, body)
                       : g_compute_checksum_for_string(G_CHECKSUM_SHA256, "", 0);
    g_string_append_printf(text, "\n\n%s\n%s", name_list, payload);
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, text->str, (gssize)text->len);
}

/* The key is the secret, run through each part of the scope in turn. */
static char *sign(const char *secret, const char *scope, const char *text)
{
    g_autofree char *first_key = g_strconcat("AWS4", secret, NULL);
    g_auto(GStrv) parts = g_strsplit(scope, "/", -1);
    guint8 digest[DIGEST_BYTES];
    const guint8 *key = (const guint8 *)first_key;
    gsize length = strlen(first_key);
    for (char **part = parts; *part; part++) {
        g_autoptr(GHmac) hmac = g_hmac_new(G_CHECKSUM_SHA256, key, length);
        g_hmac_update(hmac, (const guint8 *)*part, -1);
        length = sizeof digest;
        g_hmac_get_digest(hmac, digest, &length);
        key = digest;
    }
    return g_compute_hmac_for_string(G_CHECKSUM_SHA256, key, length, text, -1);
}

bool sigv4_sign(const Credential *credential, Head *head, GBytes *body, GDateTime *now, GPtrArray *spellings,
                GError **error)
{
    bool needs_body = false;
    if (!sigv4_check(head, &needs_body, error))
        return false;
    if (needs_body && !body)
        return fail(error, "This request cannot be signed without its body.");
    g_autoptr(Sigv4) theirs = sigv4_parse(head_get(head, "Authorization"));
    g_autoptr(GDateTime) utc = g_date_time_to_utc(now);
    g_autofree char *time = g_date_time_format(utc, "%Y%m%dT%H%M%SZ");
    head_set(head, "X-Amz-Date", time);
    /* These responses are not unpacked, as S3's coding is part of the user's file. So no other may have one.
     */
    head_set(head, "Accept-Encoding", "identity");
    head_remove(head, "X-Amz-Security-Token");
    if (credential->aws_session_token && *credential->aws_session_token) {
        head_add(head, "X-Amz-Security-Token", credential->aws_session_token);
        g_ptr_array_add(spellings, g_strdup(credential->aws_session_token));
    }

    g_auto(GStrv) names = names_to_sign(head, theirs);
    g_autofree char *name_list = g_strjoinv(";", names);
    g_autofree char *hash = hash_request(head, body, theirs->service, names, name_list);
    g_autofree char *scope =
        g_strdup_printf("%.8s/%s/%s/aws4_request", time, theirs->region, theirs->service);
    g_autofree char *text = g_strjoin("\n", ALGORITHM, time, scope, hash, NULL);
    g_autofree char *signature = sign(credential->token, scope, text);
    g_autofree char *value = g_strdup_printf(ALGORITHM " Credential=%s/%s, SignedHeaders=%s, Signature=%s",
                                             credential->aws_key_id, scope, name_list, signature);
    head_set(head, "Authorization", value);

    g_ptr_array_add(spellings, g_strdup(credential->token));
    if (strlen(credential->aws_key_id) >= GENERATED_KEY_ID_BYTES)
        g_ptr_array_add(spellings, g_strdup(credential->aws_key_id));
    return true;
}
