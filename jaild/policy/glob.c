#include "jaild/policy/glob.h"

#include <string.h>

/* Steps over one character, or over one byte that is not UTF-8. */
static gunichar take_character(const char **text)
{
    gunichar byte = (guchar)(*text)[0];
    gunichar character = byte < 0x80 ? byte : g_utf8_get_char_validated(*text, -1);
    bool valid = character <= 0x10ffff;
    *text = valid ? g_utf8_next_char(*text) : *text + 1;
    return valid ? character : 0x110000 + byte;
}

static gunichar take_escaped(const char **glob)
{
    if (**glob == '\\' && (*glob)[1])
        ++*glob;
    return take_character(glob);
}

/* Steps over a set such as "[a-z]". Sets `*glob` to NULL if it is not closed. */
static bool take_set(const char **glob, gunichar character)
{
    const char *at = *glob + 1;
    bool negated = *at == '!' || *at == '^', found = false;
    at += negated;
    for (const char *first = at; *at && (*at != ']' || at == first);) {
        gunichar low = take_escaped(&at), high = low;
        if (at[0] == '-' && at[1] && at[1] != ']') {
            at++;
            high = take_escaped(&at);
        }
        found |= low <= character && character <= high;
    }
    *glob = *at ? at + 1 : NULL;
    return *glob && found != negated;
}

static bool glob_matches(const char *glob, const char *name)
{
    const char *after_star = NULL, *star_end = NULL;
    while (*name) {
        if (*glob == '*') {
            after_star = ++glob;
            star_end = name;
            continue;
        }
        gunichar character = take_character(&name);
        if (*glob == '?') {
            glob++;
        } else if (!*glob ||
                   !(*glob == '[' ? take_set(&glob, character) : take_escaped(&glob) == character)) {
            if (!after_star)
                return false;
            take_character(&star_end);
            glob = after_star;
            name = star_end;
        }
    }
    return glob[strspn(glob, "*")] == '\0';
}

bool glob_levels_match(char **globs, guint glob_count, char **names, guint name_count)
{
    if (!glob_matches(globs[glob_count - 1], names[name_count - 1]))
        return false;
    guint glob = 0, name = 0, after_any = G_MAXUINT, any_end = 0;
    while (name < name_count) {
        if (glob < glob_count && g_str_equal(globs[glob], GLOB_ANY_FOLDERS)) {
            after_any = ++glob;
            any_end = name;
        } else if (glob < glob_count && glob_matches(globs[glob], names[name])) {
            glob++;
            name++;
        } else if (after_any != G_MAXUINT) {
            glob = after_any;
            name = ++any_end;
        } else {
            return false;
        }
    }
    return glob == glob_count;
}

const char *glob_fault(const char *glob)
{
    if (!*glob || g_str_equal(glob, ".") || g_str_equal(glob, ".."))
        return "has a part that is empty, \".\" or \"..\"";
    while (*glob) {
        if (g_str_equal(glob, "\\"))
            return "has a backslash with nothing to escape";
        if (*glob != '[') {
            take_escaped(&glob);
            continue;
        }
        const char *set = glob;
        take_set(&glob, 0);
        if (!glob)
            return "has a \"[\" that is not closed";
        if (g_strstr_len(set + 1, glob - set - 1, "[:"))
            return "has a named character class, where a range such as [0-9] is needed";
    }
    return NULL;
}

GStrv glob_split_pattern(const char *pattern)
{
    g_autofree char *bare = g_strndup(pattern, strlen(pattern) - g_str_has_suffix(pattern, "/"));
    g_autofree char *rooted = g_strconcat(strchr(bare, '/') ? "" : GLOB_ANY_FOLDERS "/", bare, NULL);
    return g_strsplit(rooted + (rooted[0] == '/'), "/", -1);
}
