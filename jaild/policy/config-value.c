#include "jaild/policy/config-value.h"

#include <string.h>

#include "common/text.h"

enum {
    MAX_QUOTED = 60,
};

bool config_value_fail(GError **error, const char *untrusted_value, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *cause = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *visible = text_visible_short(untrusted_value, MAX_QUOTED);
    return fail(error, "\"%s\" %s", visible, cause);
}

static bool is_space(const char *at)
{
    return g_unichar_isspace(g_utf8_get_char(at));
}

static bool is_quote(const char *at)
{
    return *at == '"' || *at == '\'';
}

static bool is_curly_quote(const char *at)
{
    gunichar c = g_utf8_get_char(at);
    return c >= 0x2018 && c <= 0x201f;
}

static const char *skip_spaces(const char *at)
{
    while (is_space(at))
        at = g_utf8_next_char(at);
    return at;
}

char *config_value_trim(char *text)
{
    char *start = (char *)skip_spaces(text);
    char *end = start + strlen(start);
    while (end > start && is_space(g_utf8_prev_char(end)))
        end = g_utf8_prev_char(end);
    *end = '\0';
    return start;
}

/* Where one of `marks` first starts a word, or the end. */
static const char *find_comment(const char *text, const char *marks)
{
    const char *at = text;
    while (*at && !(strchr(marks, *at) && (at == text || is_space(g_utf8_prev_char(at)))))
        at = g_utf8_next_char(at);
    return at;
}

/* There are no escapes: each kind of quote can hold the other. */
static char *take_quoted(const char **at, GError **error)
{
    const char *open = *at;
    const char *close = strchr(open + 1, *open);
    if (!close) {
        config_value_fail(error, open, "lacks its closing quote");
        return NULL;
    }
    *at = close + 1;
    return g_strndup(open + 1, (gsize)(close - open - 1));
}

static char *whole_quoted(const char *written, GError **error)
{
    const char *at = written;
    g_autofree char *value = take_quoted(&at, error);
    if (!value)
        return NULL;
    at = skip_spaces(at);
    if (*at && *at != '#' && *at != ';') {
        config_value_fail(error, at,
                          "follows the closing quote; put the whole value in the other kind of quotes");
        return NULL;
    }
    return g_steal_pointer(&value);
}

char *config_value_word(const char *written, GError **error)
{
    if (is_quote(written))
        return whole_quoted(written, error);
    g_autofree char *word = g_strndup(written, (gsize)(find_comment(written, "#;") - written));
    return g_strdup(config_value_trim(word));
}

char *config_value_text(const char *written, GError **error)
{
    if (is_quote(written))
        return whole_quoted(written, error);
    const char *comment = find_comment(written, "#;");
    if (is_curly_quote(written))
        fail(error, "the value starts with a curly quote; use straight quotes");
    else if (*comment)
        fail(error, "the %c could start a comment or be part of the value; put the value in quotes",
             *comment);
    else
        return g_strdup(written);
    return NULL;
}

static bool ends_pattern(const char *at)
{
    return !*at || *at == ';' || *at == ',' || is_space(at);
}

/* Why a pattern without quotes is unlikely to mean what it would match, or NULL. */
static const char *find_doubt(const char *pattern)
{
    if (*pattern == '#')
        return "could be a comment or a pattern; put a space after the #, or the pattern in quotes";
    if (is_curly_quote(pattern))
        return "starts with a curly quote; use straight quotes";
    if (strpbrk(pattern, "{}"))
        return "has a brace, and braces are not expanded; list each pattern, or put this one in quotes";
    if (!strchr(pattern, '[') != !strchr(pattern, ']') || strchr(pattern, '"') || strstr(pattern, "['"))
        return "has a stray bracket or quote; write a list as a; b; \"c d\"";
    for (const char *at = pattern; (at = strchr(at, '\\')); at += 2) {
        if (!at[1])
            return "ends in a backslash; a list stays on one line";
        if (g_ascii_isalnum(at[1]) || at[1] == '.')
            return "has a backslash where folders are separated by /";
    }
    return NULL;
}

/* Quotes around a whole list would make one pattern of it, which hides nothing. */
static bool looks_like_list(const char *quoted)
{
    int pattern_like_words = 0;
    bool word_is_counted = false;
    for (const char *at = quoted; *at; at = g_utf8_next_char(at)) {
        if (*at == '\\' && at[1]) {
            at++;
        } else if (*at == ';' || *at == ',') {
            return true;
        } else if (is_space(at)) {
            word_is_counted = false;
        } else if ((*at == '*' || *at == '.') && !word_is_counted) {
            word_is_counted = true;
            pattern_like_words++;
        }
    }
    return pattern_like_words > 1;
}

static char *take_quoted_pattern(const char **at, GError **error)
{
    const char *start = *at;
    g_autofree char *pattern = take_quoted(at, error);
    if (!pattern)
        return NULL;
    if (!ends_pattern(*at))
        config_value_fail(error, start, "goes on after its closing quote; put the whole pattern in quotes");
    else if (looks_like_list(pattern))
        config_value_fail(error, pattern,
                          "could be a list or one pattern; remove the quotes, or put a backslash before each "
                          "separator that is part of a name");
    else
        return g_steal_pointer(&pattern);
    return NULL;
}

static char *take_bare_pattern(const char **at, GError **error)
{
    const char *start = *at;
    while (!ends_pattern(*at)) {
        if (**at == '\\' && (*at)[1])
            ++*at;
        *at = g_utf8_next_char(*at);
    }
    g_autofree char *pattern = g_strndup(start, (gsize)(*at - start));
    const char *doubt = find_doubt(pattern);
    if (!doubt)
        return g_steal_pointer(&pattern);
    config_value_fail(error, pattern, "%s", doubt);
    return NULL;
}

GStrv config_value_patterns(const char *written, bool *is_mixed, GError **error)
{
    g_autoptr(GStrvBuilder) patterns = g_strv_builder_new();
    bool has_punctuation = false;
    bool has_bare_space = false;
    for (const char *at = written;;) {
        bool needs_separator = at != written;
        for (; *at && ends_pattern(at); at = g_utf8_next_char(at)) {
            if (!is_space(at)) {
                has_punctuation = true;
                needs_separator = false;
            }
        }
        if (!*at || (*at == '#' && (!at[1] || is_space(at + 1))))
            break;
        has_bare_space |= needs_separator;
        g_autofree char *pattern =
            is_quote(at) ? take_quoted_pattern(&at, error) : take_bare_pattern(&at, error);
        if (!pattern)
            return NULL;
        g_strv_builder_add(patterns, pattern);
    }
    *is_mixed = has_punctuation && has_bare_space;
    return g_strv_builder_end(patterns);
}
