#include "jaild/api/fields.h"

#include <string.h>

#include "jaild/api/target.h"
#include "jaild/api/wildcard.h"

#define MAX_FIELDS 10000
#define MAX_BYTES ((size_t)2 * 1024 * 1024)
#define MAX_VALUE_BYTES ((size_t)2048)
#define MAX_XML_DEPTH 32

/* Takes both. False when there are too many. */
static bool add_field(Fields *fields, char *name, char *value)
{
    g_ptr_array_add(fields->items, name);
    g_ptr_array_add(fields->items, value);
    fields->bytes += strlen(name) + strlen(value);
    return fields->items->len <= 2 * MAX_FIELDS && fields->bytes <= MAX_BYTES;
}

bool fields_read_form(Fields *fields, const char *untrusted_bytes, size_t size)
{
    g_auto(Pairs) pairs = pairs_of(untrusted_bytes, size);
    while (pairs_next(&pairs))
        if (!add_field(fields, g_steal_pointer(&pairs.name),
                       target_decode(pairs.raw_value, MIN(pairs.raw_length, MAX_VALUE_BYTES), true)))
            return false;
    return true;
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

bool fields_read_multipart(Fields *fields, const char *content_type, const char *untrusted_bytes, size_t size)
{
    const char *named = strstr(content_type, "boundary=");
    if (!named || wildcard_matches_any_case("*boundary=*boundary=*", content_type))
        return false;
    named += strlen("boundary=");
    named += *named == '"';
    g_autofree char *mark = g_strdup_printf("\r\n--%.*s", (int)strcspn(named, "\";"), named);
    const char *end = untrusted_bytes + size;
    const char *at = memmem(untrusted_bytes, size, mark + 2, strlen(mark) - 2);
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

bool fields_read_xml(Fields *fields, const char *untrusted_bytes, size_t size)
{
    static const GMarkupParser parser = {
        .start_element = xml_open, .end_element = xml_close, .text = xml_text};
    /* GMarkup keeps an element's attributes on the stack. */
    guint attributes = 0;
    for (size_t i = 0; i < MIN(size, MAX_BYTES); i++)
        attributes += untrusted_bytes[i] == '=';
    if (size > MAX_BYTES || attributes > MAX_FIELDS)
        return false;
    g_autoptr(GString) text = g_string_new(NULL);
    XmlReader reader = {fields, text, 0};
    g_autoptr(GMarkupParseContext) context =
        g_markup_parse_context_new(&parser, G_MARKUP_TREAT_CDATA_AS_TEXT, &reader, NULL);
    return g_markup_parse_context_parse(context, untrusted_bytes, (gssize)size, NULL) &&
           g_markup_parse_context_end_parse(context, NULL);
}

static bool take_varint(const char **at, const char *end, guint64 *number)
{
    *number = 0;
    for (int shift = 0; *at < end && shift < 64; shift += 7) {
        guchar byte = (guchar) * (*at)++;
        *number |= (guint64)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return true;
    }
    return false;
}

/* Follows the field numbers of `route`, which ends with 0, through a protobuf message. */
static bool follow(Fields *fields, const guint64 *route, const char *at, const char *end)
{
    enum {
        VARINT = 0,
        BYTES = 2
    };
    if (!*route)
        return add_field(fields, g_strdup("metadata.name"),
                         g_strndup(at, MIN((size_t)(end - at), MAX_VALUE_BYTES)));
    while (at < end) {
        guint64 key = 0, length = 0;
        if (!take_varint(&at, end, &key) || !take_varint(&at, end, &length))
            return false;
        if (key % 8 == VARINT)
            continue;
        if (key % 8 != BYTES || length > (guint64)(end - at) ||
            (key / 8 == *route && !follow(fields, route + 1, at, at + length)))
            return false;
        at += length;
    }
    return true;
}

bool fields_read_kubernetes(Fields *fields, const char *untrusted_bytes, size_t size)
{
    static const char magic[] = "k8s";
    static const guint64 raw_metadata_name[] = {2, 1, 1, 0};
    return size >= sizeof magic && memcmp(untrusted_bytes, magic, sizeof magic) == 0 &&
           follow(fields, raw_metadata_name, untrusted_bytes + sizeof magic, untrusted_bytes + size);
}
