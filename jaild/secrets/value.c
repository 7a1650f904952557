#include "jaild/secrets/value.h"

#include <string.h>
#include <sys/random.h>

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

JsonObject *value_object_member(JsonObject *object, const char *name)
{
    JsonNode *node = object ? json_object_get_member(object, name) : NULL;
    return node && JSON_NODE_HOLDS_OBJECT(node) ? json_node_get_object(node) : NULL;
}

char *value_print_object(JsonObject *object)
{
    g_autoptr(JsonNode) node = json_node_init_object(json_node_alloc(), object);
    return json_to_string(node, FALSE);
}

char *value_random(size_t count, GError **error)
{
    static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";
    g_autofree char *letters = g_malloc0(count + 1);
    if (TEMP_FAILURE_RETRY(getrandom(letters, count, 0)) != (ssize_t)count) {
        fail_errno(error, "cannot get random bytes");
        return NULL;
    }
    for (size_t i = 0; i < count; i++)
        letters[i] = alphabet[(guchar)letters[i] % strlen(alphabet)];
    return g_steal_pointer(&letters);
}
