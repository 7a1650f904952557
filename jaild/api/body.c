#include "jaild/api/body.h"

#include <string.h>

#include "jaild/api/bounded-json.h"
#include "jaild/api/target.h"
#include "jaild/api/wildcard.h"

#define MAX_FIELDS 10000
#define MAX_VALUE_BYTES ((size_t)2048)
#define MAX_TEXT_BYTES ((size_t)128 * 1024)
#define MAX_XML_BYTES ((size_t)2 * 1024 * 1024)
#define MAX_XML_DEPTH 32

/* A form's fields, a multipart form's parts, or the elements of XML. */
typedef struct {
    GPtrArray *items; /* a name, then its value; NULL until parsed */
    size_t bytes;
    bool unsure;
} Fields;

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

/* Takes both. False when there are too many. */
static bool add_field(Fields *fields, char *name, char *value)
{
    g_ptr_array_add(fields->items, name);
    g_ptr_array_add(fields->items, value);
    fields->bytes += strlen(name) + strlen(value);
    bool full = fields->items->len > 2 * MAX_FIELDS || fields->bytes > MAX_XML_BYTES;
    fields->unsure |= full;
    return !full;
}

static void parse_form(const Body *body, Fields *fields)
{
    g_auto(Pairs) pairs = pairs_of(body->bytes, body->size);
    while (pairs_next(&pairs))
        if (!add_field(fields, g_steal_pointer(&pairs.name),
                       target_decode(pairs.raw_value, MIN(pairs.raw_length, MAX_VALUE_BYTES), true)))
            return;
}

static char *quoted_after(const char *text, const char *lead)
{
    const char *at = strstr(text, lead);
    return at ? g_strndup(at + strlen(lead), strcspn(at + strlen(lead), "\"")) : NULL;
}

static bool add_part(Fields *fields, const char *start, size_t size)
{
    const char *blank = memmem(start, MIN(size, MAX_VALUE_BYTES), "\r\n\r\n", 4);
    if (!blank)
        return false;
    g_autofree char *headers = g_strndup(start, (gsize)(blank - start));
    char *name = quoted_after(headers, "; name=\"");
    if (!name)
        return false;
    char *file = quoted_after(headers, "; filename=\"");
    size_t length = size - (size_t)(blank + 4 - start);
    return add_field(fields, name, file ? file : g_strndup(blank + 4, MIN(length, MAX_VALUE_BYTES)));
}

static bool parse_multipart(const Body *body, Fields *fields)
{
    const char *named = strstr(head_get(body->head, "Content-Type"), "boundary=");
    if (!named || body_has_type(body, "*boundary*boundary*"))
        return false;
    named += strlen("boundary=");
    named += *named == '"';
    g_autofree char *mark = g_strdup_printf("\r\n--%.*s", (int)strcspn(named, "\";"), named);
    const char *end = body->bytes + body->size;
    const char *at = memmem(body->bytes, body->size, mark + 2, strlen(mark) - 2);
    if (!at)
        return false;
    for (at += strlen(mark) - 2; end - at < 2 || memcmp(at, "--", 2) != 0;) {
        const char *next = memmem(at, (size_t)(end - at), mark, strlen(mark));
        if (!next || !add_part(fields, at, (size_t)(next - at)))
            return false;
        at = next + strlen(mark);
    }
    return true;
}

typedef struct {
    Fields *fields;
    GString *text;
    int depth;
} XmlReader;

static void xml_open(GMarkupParseContext *context, const char *name, const char **attributes,
                     const char **values, gpointer data, GError **error)
{
    XmlReader *reader = data;
    g_string_truncate(reader->text, 0);
    if (++reader->depth > MAX_XML_DEPTH)
        fail(error, "The XML is nested too deeply.");
}

static void xml_close(GMarkupParseContext *context, const char *name, gpointer data, GError **error)
{
    XmlReader *reader = data;
    const char *colon = strchr(name, ':');
    reader->depth--;
    if (!add_field(reader->fields, g_strdup(colon ? colon + 1 : name), g_strdup(reader->text->str)))
        fail(error, "The XML has too many elements.");
    g_string_truncate(reader->text, 0);
}

static void xml_text(GMarkupParseContext *context, const char *text, gsize size, gpointer data,
                     GError **error)
{
    g_string_append_len(((XmlReader *)data)->text, text, (gssize)size);
}

static bool parse_xml(const Body *body, Fields *fields)
{
    static const GMarkupParser parser = {
        .start_element = xml_open, .end_element = xml_close, .text = xml_text};
    /* GMarkup keeps an element's attributes on the stack. */
    guint attributes = 0;
    for (size_t i = 0; i < MIN(body->size, MAX_XML_BYTES); i++)
        attributes += body->bytes[i] == '=';
    if (body->size > MAX_XML_BYTES || attributes > MAX_FIELDS)
        return false;
    g_autoptr(GString) text = g_string_new(NULL);
    XmlReader reader = {fields, text, 0};
    g_autoptr(GMarkupParseContext) context =
        g_markup_parse_context_new(&parser, G_MARKUP_TREAT_CDATA_AS_TEXT, &reader, NULL);
    return g_markup_parse_context_parse(context, body->bytes, (gssize)body->size, NULL) &&
           g_markup_parse_context_end_parse(context, NULL);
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
        parse_form(body, &body->form);
    add_matching(&body->form, pattern, values);
}

void body_lookup(Body *body, const char *path, Values *values)
{
    if (!is_readable(body)) {
        values->unsure = true;
        return;
    }
    if (!body->size)
        return;
    bool is_multipart = body_has_type(body, "multipart/form-data*");
    if (is_multipart || body->bytes[0] == '<') {
        if (first_use(&body->other) && !(is_multipart ? parse_multipart : parse_xml)(body, &body->other))
            body->other.unsure = true;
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
