/* What a request says for one name: nothing, one value or several. */
#pragma once

#include <json-glib/json-glib.h>

#include "common/base.h"

typedef struct {
    GPtrArray *items; /* of char *, from the guest; only the first thousand, or megabyte */
    guint count;
    size_t bytes;
    bool unsure; /* a server might see other values than these */
} Values;

Values values_none(void);
void values_clear(Values *values);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Values, values_clear)

void values_take(Values *values, char *untrusted_item);

/* Adds what is at `path`: names parted by dots, where * is any member. An array stands for each of its
 * elements, and an object for the names of its members ("" if it has none). */
void values_add_json(Values *values, JsonNode *node, const char *path);

/* Whether `untrusted_name` matches `pattern`. If it does only in another case, the values become unsure. */
bool values_name_matches(Values *values, const char *pattern, const char *untrusted_name);

/* Adds the parameters of a target's query whose names match `pattern`. */
void values_add_query(Values *values, const char *target, const char *pattern);
