#include "jaild/api/values.h"

#include <string.h>

#include "jaild/api/target.h"
#include "jaild/api/wildcard.h"

#define MAX_ITEMS 1000
#define MAX_BYTES ((size_t)1024 * 1024)

Values values_none(void)
{
    return (Values){.items = g_ptr_array_new_with_free_func(g_free)};
}

void values_clear(Values *values)
{
    g_clear_pointer(&values->items, g_ptr_array_unref);
}

void values_take(Values *values, char *untrusted_item)
{
    values->bytes += strlen(untrusted_item);
    if (values->count++ < MAX_ITEMS && values->bytes <= MAX_BYTES) {
        g_ptr_array_add(values->items, untrusted_item);
    } else {
        values->unsure = true;
        g_free(untrusted_item);
    }
}

bool values_name_matches(Values *values, const char *pattern, const char *untrusted_name)
{
    if (!wildcard_matches_any_case(pattern, untrusted_name))
        return false;
    values->unsure |= !wildcard_matches(pattern, untrusted_name);
    return true;
}

static void add_members(Values *values, JsonObject *object, const char *path)
{
    size_t length = strcspn(path, ".");
    g_autofree char *pattern = g_strndup(path, length);
    JsonObjectIter members;
    const char *name = NULL;
    JsonNode *member = NULL;
    if (!*path && !json_object_get_size(object))
        values_take(values, g_strdup(""));
    json_object_iter_init_ordered(&members, object);
    while (json_object_iter_next_ordered(&members, &name, &member)) {
        if (!*path)
            values_take(values, g_strdup(name));
        else if (values_name_matches(values, pattern, name))
            values_add_json(values, member, path + length + (path[length] == '.'));
    }
}

/* It recurses no deeper than the parsers let a tree grow. */
void values_add_json(Values *values, JsonNode *node, const char *path)
{
    if (values->count > values->items->len)
        return;
    if (JSON_NODE_HOLDS_ARRAY(node)) {
        JsonArray *array = json_node_get_array(node);
        for (guint i = 0; i < json_array_get_length(array); i++)
            values_add_json(values, json_array_get_element(array, i), path);
    } else if (JSON_NODE_HOLDS_OBJECT(node)) {
        add_members(values, json_node_get_object(node), path);
    } else if (JSON_NODE_HOLDS_VALUE(node) && !*path) {
        bool is_text = json_node_get_value_type(node) == G_TYPE_STRING;
        values_take(values, is_text ? json_node_dup_string(node) : json_to_string(node, FALSE));
    }
}

void values_add_query(Values *values, const char *target, const char *pattern)
{
    g_auto(Pairs) pairs = pairs_of_query(target);
    while (pairs_next(&pairs)) {
        if (values_name_matches(values, pattern, pairs.name)) {
            /* Servers differ on whether the query ends at a #. */
            values->unsure |= pairs.unsure || strchr(target, '#');
            values_take(values, pairs_value(&pairs));
        }
    }
}
