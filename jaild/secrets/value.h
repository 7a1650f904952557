/* What all sources ask of a value. */
#pragma once

#include <json-glib/json-glib.h>

#include "jaild/secrets/secret.h"

#define VALUE_LIMIT (16 * 1024)

/* Whether `length` bytes can be a header's value. The error starts with `what` and quotes none of them. */
bool value_check(const char *text, size_t length, const char *what, GError **error);

/* Overwrites a string and frees it. Takes NULL. */
void value_wipe(char *text);

/* When to replace a value that was obtained at `obtained`: shortly before it `expires`. */
gint64 value_renewal_time(gint64 obtained, gint64 expires);

/* NULL if `text` is not a JSON object. There is no error, because the parser's would quote the text. */
JsonObject *value_parse_object(const char *text, size_t length);

/* A member that is a string and not empty, or NULL. `object` may be NULL. */
const char *value_string_member(JsonObject *object, const char *name);

/* A member that is a number, or 0. */
gint64 value_number_member(JsonObject *object, const char *name);

/* A member that is an object, or NULL. */
JsonObject *value_object_member(JsonObject *object, const char *name);

char *value_print_object(JsonObject *object);

/* `count` random letters and digits (A to Z, 2 to 7), of five bits each; at most 256. */
char *value_random(size_t count, GError **error);
