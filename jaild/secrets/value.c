#include "jaild/secrets/value.h"

#include <string.h>

#define RENEWAL_MARGIN (5 * G_TIME_SPAN_MINUTE)

bool value_check(const char *text, size_t length, const char *what, GError **error)
{
    if (length == 0)
        return fail(error, "%s is empty", what);
    if (length > VALUE_LIMIT)
        return fail(error, "%s is longer than the limit of %d bytes", what, VALUE_LIMIT);
    for (size_t i = 0; i < length; i++)
        if (g_ascii_iscntrl(text[i]))
            return fail(error, "%s holds a line break or control character, which no header can carry", what);
    return true;
}

void value_wipe(char *text)
{
    if (text)
        explicit_bzero(text, strlen(text));
    g_free(text);
}

void secret_value_clear(SecretValue *value)
{
    value_wipe(value->token);
    value_wipe(value->aws_key_id);
    value_wipe(value->aws_session_token);
    *value = (SecretValue){0};
}

gint64 value_renewal_time(gint64 obtained, gint64 expires)
{
    return expires - CLAMP((expires - obtained) / 4, 0, RENEWAL_MARGIN);
}

JsonObject *value_parse_object(const char *text, size_t length)
{
    g_autoptr(JsonParser) parser = json_parser_new();
    JsonNode *root = length > 0 && json_parser_load_from_data(parser, text, (gssize)length, NULL)
                         ? json_parser_get_root(parser)
                         : NULL;
    return root && JSON_NODE_HOLDS_OBJECT(root) ? json_node_dup_object(root) : NULL;
}

static JsonNode *plain_member(JsonObject *object, const char *name)
{
    JsonNode *node = object ? json_object_get_member(object, name) : NULL;
    return node && JSON_NODE_HOLDS_VALUE(node) ? node : NULL;
}

const char *value_string_member(JsonObject *object, const char *name)
{
    JsonNode *node = plain_member(object, name);
    const char *text = node ? json_node_get_string(node) : NULL;
    return text && *text ? text : NULL;
}

gint64 value_number_member(JsonObject *object, const char *name)
{
    JsonNode *node = plain_member(object, name);
    return node ? json_node_get_int(node) : 0;
}
