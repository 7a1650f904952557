/* Patterns for names: `*` is any text, `?` is one byte, and `|` parts alternatives. Nothing recurses. */
#pragma once

#include "common/base.h"

bool wildcard_matches(const char *pattern, const char *text);
bool wildcard_matches_any_case(const char *pattern, const char *text);
