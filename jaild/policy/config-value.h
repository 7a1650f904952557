/* What stands after the "=" in a settings file: quotes, comments and lists. Where two readings are likely,
 * it is an error and not a guess. All input is valid UTF-8. */
#pragma once

#include "common/base.h"

/* A number, a name or the like. A comment may follow it. */
char *config_value_word(const char *written, GError **error);

/* Free text. A comment may follow only if it is quoted. */
char *config_value_text(const char *written, GError **error);

/* Path patterns, split at semicolons, commas and spaces. Sets `*is_mixed` if some are split by a space
 * alone and others by punctuation, as when a name has a space in it. */
GStrv config_value_patterns(const char *written, bool *is_mixed, GError **error);

/* Cuts white space of any script from the end, in place, and returns where the rest starts. */
char *config_value_trim(char *text);

/* An error of the form `"VALUE" cause`, with the value escaped and shortened. Returns false. */
bool config_value_fail(GError **error, const char *untrusted_value, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
