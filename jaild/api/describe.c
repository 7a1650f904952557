/* The frozen request, as the prompt and the log show it. */
#include <string.h>

#include "common/text.h"
#include "jaild/api/credentials.h"
#include "jaild/api/operation.h"
#include "jaild/api/target.h"
#include "jaild/api/wildcard.h"
#include "jaild/api/withholder.h"

#define MAX_URL_BYTES 2500
#define MAX_HEADER_BYTES 400
#define MAX_HEADERS_BYTES 3000
#define MAX_BODY_BYTES ((size_t)9000)
#define SHOWN_HEADERS                                                                                     \
    "content-type|content-encoding|content-range|if-*|destination|x-amz-*|smithy-protocol|impersonate-*|" \
    "npm-command|x-github-api-version"
#define HIDDEN_HEADERS "*token*|*-key|*auth*|*secret*|*credential*|x-amz-date|x-amz-user-agent"

/* Appends what fits in `room` bytes once it is visible. Returns how much of `untrusted_text` that was. */
static size_t append_visible(GString *out, const char *untrusted_text, size_t room, bool keep_lines)
{
    size_t whole = strlen(untrusted_text);
    for (size_t length = MIN(whole, room);; length = length * 3 / 4) {
        for (int i = 0; i < 3 && length && (untrusted_text[length] & 0xc0) == 0x80; i++)
            length--;
        g_autofree char *part = g_strndup(untrusted_text, length);
        g_autofree char *visible = keep_lines ? text_visible_lines(part) : text_visible(part);
        if (strlen(visible) <= room) {
            g_string_append(out, visible);
            return length;
        }
    }
}

static void append_line(GString *out, const char *untrusted_text, size_t room)
{
    size_t left = strlen(untrusted_text) - append_visible(out, untrusted_text, room, false);
    if (left)
        g_string_append_printf(out, " [%zu more bytes are not shown]", left);
    g_string_append_c(out, '\n');
}

static void hide_parameters(char *text)
{
    g_auto(Pairs) pairs = pairs_of(text, strlen(text));
    while (pairs_next(&pairs))
        if (credentials_is_secret_parameter(pairs.name))
            memset(text + (pairs.raw_value - text), '*', pairs.raw_length);
}

static void append_head(GString *out, const ApiRequest *request)
{
    const Head *head = request->head;
    g_autofree char *target = g_strdup(head->target);
    hide_parameters(strchr(target, '?') ? strchr(target, '?') + 1 : target + strlen(target));
    g_autofree char *port = request->port == 443 ? g_strdup("") : g_strdup_printf(":%u", request->port);
    g_autofree char *first = g_strconcat(head->method, " ", request->host, port, target, NULL);
    append_line(out, first, MAX_URL_BYTES);
    if (head->upgrade)
        append_line(g_string_append(out, "Upgrade: "), head->upgrade, MAX_HEADER_BYTES);

    size_t limit = out->len + MAX_HEADERS_BYTES;
    guint left = 0;
    for (guint i = 0; i < head->fields->len; i++) {
        const Field *field = head_field(head, i);
        if (!wildcard_matches_any_case(SHOWN_HEADERS, field->name) ||
            wildcard_matches_any_case(HIDDEN_HEADERS, field->name))
            continue;
        g_autofree char *line = g_strconcat(field->name, ": ", field->value, NULL);
        if (out->len < limit)
            append_line(out, line, MAX_HEADER_BYTES);
        else
            left++;
    }
    if (left)
        g_string_append_printf(out, "[%u more headers are not shown]\n", left);
}

static void hide_members(char *text, const char *const *names)
{
    Withholder *withholder = withholder_new(names);
    withholder_apply(withholder, (guint8 *)text, strlen(text));
    withholder_free(withholder);
}

static void append_body(GString *out, const ApiRequest *request, const Operation *operation)
{
    gsize size = 0;
    const char *bytes = g_bytes_get_data(request->body, &size);
    g_autofree char *digest = g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, request->body);
    g_string_append_printf(out, "\nBody: %zu bytes, SHA-256 %s\n", size, digest);

    const char *text_end = NULL;
    g_utf8_validate_len(bytes, MIN(size, MAX_BODY_BYTES), &text_end);
    g_autofree char *text = g_strndup(bytes, (gsize)(text_end - bytes));
    if (strlen(text) < MIN(size, 16))
        *text = '\0';
    g_autofree char *original = g_strdup(text);
    hide_members(text, (const char *const[]){"password", "access_token", "refresh_token", "client_secret",
                                             "api_key", "private_key", NULL});
    if (operation && operation->withheld)
        hide_members(text, (const char *const *)operation->withheld);
    const char *type = head_get(request->head, "Content-Type");
    if (type && wildcard_matches_any_case("*x-www-form-urlencoded*", type))
        hide_parameters(text);
    if (!g_str_equal(text, original))
        g_string_append(out, "[Secret values are shown as asterisks]\n");

    size_t shown = append_visible(out, text, MAX_BODY_BYTES, true);
    if (shown && out->str[out->len - 1] != '\n')
        g_string_append_c(out, '\n');
    if (!shown)
        g_string_append(out, "[It is not text, and is not shown]\n");
    else if (shown < size)
        g_string_append_printf(out, "[%zu more bytes are not shown]\n", size - shown);
}

char *operation_describe_request(const ApiRequest *request, const Operation *operation)
{
    GString *out = g_string_new(NULL);
    append_head(out, request);
    if (request->body && g_bytes_get_size(request->body))
        append_body(out, request, operation);
    else if (!request->body && request->head->has_body)
        g_string_append(out, "\nThe body has not been read.\n");
    return g_string_free(out, FALSE);
}
