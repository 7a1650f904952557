/* The path and the parameters of a request's target, and forms, which are spelled like a query. */
#pragma once

#include "common/base.h"

/* Decodes %XX. A stray % stays, and so does %00, which would cut the text short. */
char *target_decode(const char *untrusted_text, size_t length, bool plus_is_space);

char *target_path(const char *target);        /* as sent */
const char *target_query(const char *target); /* "" if there is none */

/* The path as the most obliging server would take it: decoded over and over, with \ for /, and without
 * ;parameters, blanks around names, or empty and dot segments. Sets `*dotted` if there were dot segments. */
char *target_loose_path(const char *target, bool *dotted);

/* Walks the pairs of a query or form: `g_auto(Pairs) pairs = pairs_of(...); while (pairs_next(&pairs))`. */
typedef struct {
    const char *at, *end;
    char *name; /* decoded */
    const char *raw_value;
    size_t raw_length;
    bool unsure; /* it borders on a semicolon, which only some servers take for a separator */
    bool after_semicolon;
} Pairs;

Pairs pairs_of(const char *untrusted_text, size_t length);
Pairs pairs_of_query(const char *target);
bool pairs_next(Pairs *pairs);
char *pairs_value(const Pairs *pairs);
void pairs_clear(Pairs *pairs);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Pairs, pairs_clear)
