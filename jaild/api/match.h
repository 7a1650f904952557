/* Fits one rule to one call, and puts the call's values into the rule's texts. */
#pragma once

#include "jaild/api/rules.h"

/* FIT_MAYBE: that depends on how the server reads the request, or on a body that cannot be read. */
typedef enum {
    FIT_NO,
    FIT_MAYBE,
    FIT_YES
} Fit;

typedef struct {
    const ApiRequest *request;
    Body *body;
    const Call *call;
    guint first_segment; /* the one after the API's prefix */
    /* Set by match_rule(): the pattern that fitted, and the segment at which each of its steps did. */
    const Pattern *pattern;
    guint positions[PATTERN_MAX_STEPS];
} Match;

/* The number of segments in the longest of `prefixes` that the call's path starts with. */
guint match_prefix(const GArray *prefixes, const Call *call);

bool match_path(const GArray *patterns, const Call *call, guint first_segment);

/* A read's methods and paths must match in their case, and every other rule's in any case. */
Fit match_rule(Match *match, const Rule *rule);

/* Safe to show, with each value cut to `max_characters`. Sets `*exact` to false if one is cut, missing,
 * unsure or one of several. */
char *match_fill(const Match *match, const char *template, size_t max_characters, bool *exact);
