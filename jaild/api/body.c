#include "jaild/api/body.h"

#include <string.h>

#include "jaild/api/bounded-json.h"
#include "jaild/api/fields.h"
#include "jaild/api/wildcard.h"

#define MULTIPART_TYPE "multipart/form-data*"
#define KUBERNETES_TYPE "application/vnd.kubernetes.protobuf*"
#define MAX_TEXT_BYTES ((size_t)128 * 1024)

struct Body {
    const Head *head;
    const char *bytes;
    size_t size;
    bool unread, opaque, missed;
    bool json_tried;
    JsonNode *json;
    Fields form, other;
};

Body *body_new(const ApiRequest *request)
{
    const Head *head = request->head;
    Body *body = g_new0(Body, 1);
    body->head = head;
    body->unread = !request->body && head->has_body;
    if (request->body)
        body->bytes = g_bytes_get_data(request->body, &body->size);
    const char *type = head_get(head, "Content-Type");
    body->opaque = head_get(head, "Content-Encoding") || head_count(head, "Content-Type") > 1 ||
                   (type && wildcard_matches_any_case("*charset*", type) &&
                    (wildcard_matches_any_case("*charset*charset*", type) ||
                     !wildcard_matches_any_case("*charset=utf-8|*charset=\"utf-8\"", type)));
    return body;
}

void body_free(Body *body)
{
    g_clear_pointer(&body->json, json_node_unref);
    g_clear_pointer(&body->form.items, g_ptr_array_unref);
    g_clear_pointer(&body->other.items, g_ptr_array_unref);
    g_free(body);
}

bool body_was_missed(const Body *body)
{
    return body->missed;
}

bool body_has_type(const Body *body, const char *pattern)
{
    return head_count(body->head, "Content-Type") == 1 &&
           wildcard_matches_any_case(pattern, head_get(body->head, "Content-Type"));
}

static bool is_readable(Body *body)
{
    body->missed |= body->unread;
    return !body->unread && (!body->opaque || !body->size);
}

JsonNode *body_json(Body *body)
{
    if (!is_readable(body) || !body->size || body->json_tried)
        return body->json;
    body->json_tried = true;
    /* curl calls everything a form. That is harmless as long as it has no second field. */
    bool could_be_form = body_has_type(body, "*multipart*") || memchr(body->bytes, '&', body->size) ||
                         memchr(body->bytes, ';', body->size);
    if (!could_be_form ||
        body_has_type(body, "application/json|application/json;*|application/x-amz-json-1.?|"
                            "application/*+json"))
        body->json = bounded_json_parse(body->bytes, body->size);
    return body->json;
}

char *body_text(Body *body)
{
    if (!is_readable(body) || !body->size || body->size > MAX_TEXT_BYTES ||
        !g_utf8_validate_len(body->bytes, body->size, NULL))
        return NULL;
    return g_strndup(body->bytes, body->size);
}

static bool first_use(Fields *fields)
{
    if (fields->items)
        return false;
    fields->items = g_ptr_array_new_with_free_func(g_free);
    return true;
}

static void add_matching(const Fields *fields, const char *pattern, Values *values)
{
    values->unsure |= fields->unsure;
    for (guint i = 0; i < fields->items->len; i += 2)
        if (values_name_matches(values, pattern, fields->items->pdata[i]))
            values_take(values, g_strdup(fields->items->pdata[i + 1]));
}

void body_lookup_as_form(Body *body, const char *pattern, Values *values)
{
    if (!is_readable(body)) {
        values->unsure = true;
        return;
    }
    if (first_use(&body->form))
        body->form.unsure = !fields_read_form(&body->form, body->bytes, body->size);
    add_matching(&body->form, pattern, values);
}

static bool read_other(Body *body)
{
    if (body_has_type(body, MULTIPART_TYPE))
        return fields_read_multipart(&body->other, head_get(body->head, "Content-Type"), body->bytes,
                                     body->size);
    if (body_has_type(body, KUBERNETES_TYPE))
        return fields_read_kubernetes(&body->other, body->bytes, body->size);
    return fields_read_xml(&body->other, body->bytes, body->size);
}

void body_lookup(Body *body, const char *path, Values *values)
{
    if (!is_readable(body)) {
        values->unsure = true;
        return;
    }
    if (!body->size)
        return;
    if (body_has_type(body, MULTIPART_TYPE "|" KUBERNETES_TYPE) || body->bytes[0] == '<') {
        if (first_use(&body->other))
            body->other.unsure = !read_other(body);
        add_matching(&body->other, path, values);
    } else if (body_json(body)) {
        values_add_json(values, body->json, path);
    } else if (body_has_type(body, BODY_FORM_TYPE) && g_ascii_isgraph(body->bytes[0]) &&
               body->bytes[0] != '{') {
        body_lookup_as_form(body, path, values);
    } else {
        values->unsure = true;
    }
}
