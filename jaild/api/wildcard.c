#include "jaild/api/wildcard.h"

#include <string.h>

static bool same(char a, char b, bool any_case)
{
    return a == b || (any_case && g_ascii_isalpha(a) && (a ^ 0x20) == b);
}

static bool matches_one(const char *pattern, const char *end, const char *text, bool any_case)
{
    const char *after_star = NULL, *retry = NULL;
    while (*text) {
        if (pattern < end && *pattern == '*') {
            after_star = ++pattern;
            retry = text;
            if (pattern == end)
                return true;
        } else if (pattern < end && (*pattern == '?' || same(*pattern, *text, any_case))) {
            pattern++;
            text++;
        } else if (after_star) {
            pattern = after_star;
            text = ++retry;
        } else {
            return false;
        }
    }
    while (pattern < end && *pattern == '*')
        pattern++;
    return pattern == end;
}

static bool matches(const char *pattern, const char *text, bool any_case)
{
    for (;;) {
        const char *end = strchrnul(pattern, '|');
        if (matches_one(pattern, end, text, any_case))
            return true;
        if (!*end)
            return false;
        pattern = end + 1;
    }
}

bool wildcard_matches(const char *pattern, const char *text)
{
    return matches(pattern, text, false);
}

bool wildcard_matches_any_case(const char *pattern, const char *text)
{
    return matches(pattern, text, true);
}
