#include "jaild/api/match.h"

#include <string.h>

#include "common/text.h"
#include "jaild/api/target.h"
#include "jaild/api/wildcard.h"

#define MAX_LISTED 5
#define MAX_WORDS 40

static bool text_fits(const char *wildcard, const char *text, bool any_case)
{
    return any_case ? wildcard_matches_any_case(wildcard, text) : wildcard_matches(wildcard, text);
}

/* It recurses once for each step of the pattern. */
static bool steps_fit(const Pattern *pattern, guint step, const GPtrArray *segments, guint at, bool any_case,
                      guint *positions)
{
    if (step == pattern->length)
        return at == segments->len;
    positions[step] = at;
    if (pattern->steps[step].kind == STEP_REST)
        return at < segments->len;
    if (pattern->steps[step].kind == STEP_ONE)
        return at < segments->len &&
               text_fits(pattern->steps[step].wildcard, segments->pdata[at], any_case) &&
               steps_fit(pattern, step + 1, segments, at + 1, any_case, positions);
    if (step + 1 == pattern->length)
        return true;
    for (; at <= segments->len; at++)
        if (steps_fit(pattern, step + 1, segments, at, any_case, positions))
            return true;
    return false;
}

guint match_prefix(const GArray *prefixes, const Call *call)
{
    guint longest = 0;
    for (guint i = 0; i < prefixes->len; i++) {
        const Pattern *prefix = &g_array_index(prefixes, Pattern, i);
        guint same = 0;
        while (same < MIN(prefix->length, call->segments->len) &&
               wildcard_matches_any_case(prefix->steps[same].wildcard, call->segments->pdata[same]))
            same++;
        if (same == prefix->length)
            longest = MAX(longest, same);
    }
    return longest;
}

bool match_path(const GArray *patterns, const Call *call, guint first_segment)
{
    guint positions[PATTERN_MAX_STEPS];
    for (guint i = 0; i < patterns->len; i++)
        if (steps_fit(&g_array_index(patterns, Pattern, i), 0, call->segments, first_segment, true,
                      positions))
            return true;
    return false;
}

static char *parameter_names(const Head *head)
{
    GString *names = g_string_new(NULL);
    g_auto(Pairs) pairs = pairs_of_query(head->target);
    while (pairs_next(&pairs))
        g_string_append_printf(names, "%s%s", names->len ? ", " : "", pairs.name);
    return g_string_free(names, !names->len);
}

static char *named_value(const Match *match, const char *name)
{
    const Call *call = match->call;
    for (guint i = 0; i < match->pattern->length; i++) {
        const Step *step = &match->pattern->steps[i];
        if (g_strcmp0(step->name, name) == 0)
            return step->kind == STEP_REST ? call_rest(call, match->positions[i])
                                           : g_strdup(call->segments->pdata[match->positions[i]]);
    }
    const Head *head = match->request->head;
    if (g_str_equal(name, "method"))
        return g_strdup(head->method);
    if (g_str_equal(name, "host"))
        return g_strdup(match->request->host);
    if (g_str_equal(name, "path"))
        return target_path(head->target);
    if (g_str_equal(name, "parameters"))
        return parameter_names(head);
    if (g_str_equal(name, "upgrade"))
        return g_strdup(head->upgrade);
    return g_strdup(g_datalist_get_data((GData **)&call->facts, name));
}

static void look_up_one(const Match *match, const char *reference, Values *values)
{
    const Head *head = match->request->head;
    const char *name = reference + 1;
    if (*reference == '?' || (*reference == '.' && match->call->query_has_members))
        values_add_query(values, head->target, name);
    if (*reference == '.' && match->call->arguments) {
        values_add_json(values, match->call->arguments, name);
    } else if (*reference == '.') {
        body_lookup(match->body, name, values);
    } else if (*reference == '@') {
        for (guint i = 0; i < head->fields->len; i++)
            if (wildcard_matches_any_case(name, head_field(head, i)->name))
                values_take(values, g_strdup(head_field(head, i)->value));
    } else if (*reference != '?') {
        char *value = named_value(match, reference);
        if (value)
            values_take(values, value);
    }
}

/* All of the alternatives count, so that a harmless value cannot stand in front of the real one. */
static Values look_up(const Match *match, const char *references)
{
    Values values = values_none();
    g_auto(GStrv) each = g_strsplit(references, "|", -1);
    for (char **reference = each; *reference; reference++)
        look_up_one(match, *reference, &values);
    return values;
}

static Fit condition_fit(const Match *match, const Condition *condition)
{
    g_auto(Values) values = look_up(match, condition->reference);
    guint exactly = 0, nearly = 0;
    for (guint i = 0; i < values.items->len; i++) {
        exactly += !condition->wildcard || wildcard_matches(condition->wildcard, values.items->pdata[i]);
        nearly +=
            !condition->wildcard || wildcard_matches_any_case(condition->wildcard, values.items->pdata[i]);
    }
    if (values.unsure || (nearly && exactly < values.count))
        return FIT_MAYBE;
    return (exactly > 0) != condition->negated ? FIT_YES : FIT_NO;
}

static bool has_other_parameter(const Head *head, const char *allowed)
{
    g_auto(Pairs) pairs = pairs_of_query(head->target);
    while (pairs_next(&pairs))
        if (!wildcard_matches(allowed, pairs.name))
            return true;
    return false;
}

Fit match_rule(Match *match, const Rule *rule)
{
    const Call *call = match->call;
    bool any_case = rule->effect != EFFECT_READ;
    match->pattern = NULL;
    for (guint i = 0; i < rule->patterns->len && !match->pattern; i++) {
        const Pattern *pattern = &g_array_index(rule->patterns, Pattern, i);
        if ((*pattern->methods == ':') == (*call->method == ':') &&
            text_fits(pattern->methods, call->method, any_case) &&
            steps_fit(pattern, 0, call->segments, match->first_segment, any_case, match->positions))
            match->pattern = pattern;
    }
    if (!match->pattern || (rule->only && has_other_parameter(match->request->head, rule->only)))
        return FIT_NO;
    Fit fit = FIT_YES;
    for (guint i = 0; i < rule->conditions->len && fit != FIT_NO; i++) {
        Fit next = condition_fit(match, &g_array_index(rule->conditions, Condition, i));
        fit = MIN(fit, next);
    }
    return fit;
}

/* False if there is no value. */
static bool append_value(GString *out, const Match *match, char *reference, size_t max_characters,
                         bool *exact)
{
    char *mark = strchr(reference, '>');
    const char *filter = mark ? mark + 1 : "";
    if (mark)
        *mark = '\0';
    g_auto(Values) values = look_up(match, reference);
    *exact &= !values.unsure && values.count <= 1;
    bool as_words = g_str_equal(filter, "words");
    guint shown = MIN(values.items->len, as_words ? MAX_WORDS : MAX_LISTED);
    for (guint i = 0; i < shown; i++) {
        char *untrusted_item = values.items->pdata[i];
        if (g_str_equal(filter, "folder"))
            untrusted_item[strchr(untrusted_item, '/') ? strcspn(untrusted_item, "/") + 1 : 0] = '\0';
        g_autofree char *item = text_visible_short(untrusted_item, max_characters);
        *exact &= !g_str_has_suffix(item, "…");
        g_string_append_printf(out, "%s%s", !i ? "" : as_words ? " " : ", ", item);
    }
    if (values.count > shown)
        g_string_append_printf(out, " and %u%s more", values.count - shown, values.unsure ? " or" : "");
    return shown > 0;
}

char *match_fill(const Match *match, const char *template, size_t max_characters, bool *exact)
{
    GString *out = g_string_new(NULL);
    gssize optional_start = -1;
    bool lacking = false;
    for (const char *at = template; *at; at++) {
        if (*at == '[') {
            optional_start = (gssize)out->len;
            lacking = false;
        } else if (*at == ']') {
            if (lacking)
                g_string_truncate(out, (gsize)optional_start);
            optional_start = -1;
        } else if (*at == '{') {
            g_autofree char *reference = g_strndup(at + 1, strcspn(at + 1, "}"));
            at += strlen(reference) + 1;
            if (!append_value(out, match, reference, max_characters, exact)) {
                g_string_append(out, "(unknown)");
                lacking = true;
                *exact &= optional_start >= 0;
            }
        } else {
            g_string_append_c(out, *at);
        }
    }
    return g_string_free(out, FALSE);
}
