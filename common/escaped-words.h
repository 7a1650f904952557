/* A line of words that may hold any byte but NUL. A space parts them, %XX stands for a byte, and a lone % for
 * the empty word. */
#pragma once

#include "common/base.h"

/* Adds a space first, unless `text` is at the start of a line. NULL is written as the empty word. */
void escaped_words_add(GString *text, const char *word);

/* NULL if `line` is malformed. */
GStrv escaped_words_split(const char *line);
