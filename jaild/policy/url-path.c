#include "jaild/policy/url-path.h"

#include <string.h>

#include "jaild/policy/config-value.h"

enum {
    /* They bound the time that a project's patterns and a guest's path can take together. */
    MAX_PATTERN_BYTES = 256,
    MAX_PATH_BYTES = 4096,
};

/* The ways in which servers read a path. */
typedef enum {
    READ_AS_SENT,
    READ_SLASHES_DECODED,
    READ_LOOSELY, /* as a file system would that ignores case, and dots and spaces at the end of a name */
    READ_BOTH_WAYS,
    READING_COUNT,
} Reading;

static bool has_doubtful_byte(const char *decoded)
{
    for (const char *at = decoded; *at; at++) {
        bool is_encoded_twice = at[0] == '%' && g_ascii_isxdigit(at[1]) && g_ascii_isxdigit(at[2]);
        if (g_ascii_iscntrl(*at) || *at == '\\' || *at == ';' || is_encoded_twice)
            return true;
    }
    return !g_utf8_validate(decoded, -1, NULL);
}

static bool is_plain(const char *path)
{
    g_autofree char *decoded = *path == '/' && !strchr(path, '#') ? g_uri_unescape_string(path, NULL) : NULL;
    if (!decoded || has_doubtful_byte(decoded) || strstr(decoded, "//"))
        return false;
    for (const char *slash = decoded; slash; slash = strchr(slash + 1, '/')) {
        size_t dots = strspn(slash + 1, ". ");
        if (dots > 0 && (!slash[1 + dots] || slash[1 + dots] == '/'))
            return false;
    }
    return true;
}

static void loosen(char *segment)
{
    size_t length = strlen(segment);
    while (length > 0 && strchr(". ", segment[length - 1]))
        segment[--length] = '\0';
    for (size_t i = 0; i < length; i++)
        segment[i] = g_ascii_tolower(segment[i]);
}

/* The decoded segments of a plain path. */
static GStrv read_segments(const char *path, Reading reading)
{
    bool decodes_first = reading == READ_SLASHES_DECODED || reading == READ_BOTH_WAYS;
    g_autofree char *whole = decodes_first ? g_uri_unescape_string(path, NULL) : g_strdup(path);
    if (whole[1] && g_str_has_suffix(whole, "/"))
        whole[strlen(whole) - 1] = '\0';
    GStrv segments = g_strsplit(whole + 1, "/", -1);
    for (size_t i = 0; segments[i]; i++) {
        if (!decodes_first) {
            g_autofree char *encoded = segments[i];
            segments[i] = g_uri_unescape_string(encoded, NULL);
        }
        if (reading >= READ_LOOSELY)
            loosen(segments[i]);
    }
    return segments;
}

/* These two go back only to the last wildcard, so that no pattern takes more than quadratic time. */
static bool segment_matches(const char *pattern, const char *segment)
{
    const char *after_star = NULL;
    const char *retry = NULL;
    while (*segment) {
        if (*pattern == '*') {
            after_star = ++pattern;
            retry = segment;
        } else if (*pattern == *segment) {
            pattern++;
            segment++;
        } else if (after_star) {
            pattern = after_star;
            segment = ++retry;
        } else {
            return false;
        }
    }
    return !pattern[strspn(pattern, "*")];
}

static bool segments_match(char **pattern, char **path)
{
    char **after_stars = NULL;
    char **retry = NULL;
    while (*pattern) {
        if (strcmp(*pattern, "**") == 0) {
            after_stars = ++pattern;
            retry = path;
        } else if (*path && segment_matches(*pattern, *path)) {
            pattern++;
            path++;
        } else if (after_stars && *retry) {
            pattern = after_stars;
            path = ++retry;
        } else {
            return false;
        }
    }
    return true;
}

UrlPathMatch url_path_match(const char *pattern, const char *untrusted_target)
{
    if (!pattern || strcmp(pattern, "/") == 0)
        return URL_PATH_MATCHES;
    g_autofree char *path =
        untrusted_target ? g_strndup(untrusted_target, strcspn(untrusted_target, "?")) : NULL;
    if (!path || strlen(path) > MAX_PATH_BYTES || !is_plain(path))
        return URL_PATH_UNCLEAR;
    int matches = 0;
    for (Reading reading = 0; reading < READING_COUNT; reading++) {
        g_auto(GStrv) wanted = read_segments(pattern, reading);
        g_auto(GStrv) segments = read_segments(path, reading);
        matches += segments_match(wanted, segments);
    }
    if (matches == 0)
        return URL_PATH_DIFFERS;
    return matches == READING_COUNT ? URL_PATH_MATCHES : URL_PATH_UNCLEAR;
}

static const char *find_fault(const char *pattern)
{
    if (*pattern != '/')
        return "is not a path: it must start with /";
    if (strlen(pattern) > MAX_PATTERN_BYTES)
        return "is longer than 256 bytes";
    if (strpbrk(pattern, "?#"))
        return "has a query or a fragment; a rule looks only at the path";
    for (const char *at = pattern; *at; at++) {
        if (!g_ascii_isgraph(*at))
            return "has a character that a URL cannot have; write it with %, as in %20";
    }
    if (!is_plain(pattern) || strcasestr(pattern, "%2a"))
        return "can be read in more than one way: it has a dot segment, //, \\, ; or a doubtful % code";
    for (const char *stars = pattern; (stars = strstr(stars, "**")); stars += 2) {
        if (stars[-1] != '/' || (stars[2] && stars[2] != '/'))
            return "has ** inside a segment; use * there";
    }
    return NULL;
}

char *url_path_pattern(const char *untrusted_pattern, GError **error)
{
    const char *fault = find_fault(untrusted_pattern);
    if (fault) {
        config_value_fail(error, untrusted_pattern, "%s", fault);
        return NULL;
    }
    size_t length = strlen(untrusted_pattern);
    return g_strndup(untrusted_pattern, length - (length > 1 && untrusted_pattern[length - 1] == '/'));
}
