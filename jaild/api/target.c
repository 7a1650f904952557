#include "jaild/api/target.h"

#include <string.h>

#define MAX_NAME_BYTES 1024

static bool is_escape(const char *at)
{
    return at[0] == '%' && g_ascii_isxdigit(at[1]) && g_ascii_isxdigit(at[2]) &&
           !(at[1] == '0' && at[2] == '0');
}

static char unescape(const char *at)
{
    return (char)(g_ascii_xdigit_value(at[1]) << 4 | g_ascii_xdigit_value(at[2]));
}

char *target_decode(const char *untrusted_text, size_t length, bool plus_is_space)
{
    char *decoded = g_malloc(length + 1), *out = decoded;
    for (size_t i = 0; i < length; i++) {
        if (i + 2 < length && is_escape(untrusted_text + i)) {
            *out++ = unescape(untrusted_text + i);
            i += 2;
        } else if (plus_is_space && untrusted_text[i] == '+') {
            *out++ = ' ';
        } else {
            *out++ = untrusted_text[i];
        }
    }
    *out = '\0';
    return decoded;
}

char *target_path(const char *target)
{
    return g_strndup(target, strcspn(target, "?"));
}

const char *target_query(const char *target)
{
    const char *mark = strchr(target, '?');
    return mark ? mark + 1 : "";
}

/* In one pass, however often the text was encoded. */
static void decode_fully(char *text)
{
    char *out = text;
    for (const char *in = text; *in; in++) {
        *out++ = *in;
        while (out - text >= 3 && is_escape(out - 3)) {
            out[-3] = unescape(out - 3);
            out -= 2;
        }
    }
    *out = '\0';
}

char *target_loose_path(const char *target, bool *dotted)
{
    g_autofree char *path = g_strndup(target, strcspn(target, "?#"));
    decode_fully(path);
    char *nul = strstr(path, "%00");
    if (nul)
        *nul = '\0';
    GString *loose = g_string_new(NULL);
    *dotted = false;
    char *rest = NULL;
    for (char *name = strtok_r(path, "/\\", &rest); name; name = strtok_r(NULL, "/\\", &rest)) {
        *strchrnul(name, ';') = '\0';
        g_strstrip(name);
        if (g_str_equal(name, ".") || g_str_equal(name, "..")) {
            *dotted = true;
            const char *slash = memrchr(loose->str, '/', loose->len);
            if (name[1] && slash)
                g_string_truncate(loose, (gsize)(slash - loose->str));
        } else if (*name) {
            g_string_append(g_string_append_c(loose, '/'), name);
        }
    }
    if (!loose->len)
        g_string_append_c(loose, '/');
    return g_string_free(loose, FALSE);
}

Pairs pairs_of(const char *untrusted_text, size_t length)
{
    return (Pairs){.at = untrusted_text, .end = length ? untrusted_text + length : untrusted_text};
}

Pairs pairs_of_query(const char *target)
{
    const char *query = target_query(target);
    return pairs_of(query, strlen(query));
}

bool pairs_next(Pairs *pairs)
{
    pairs_clear(pairs);
    while (pairs->at < pairs->end) {
        const char *start = pairs->at, *stop = start;
        while (stop < pairs->end && *stop != '&' && *stop != ';')
            stop++;
        bool before_semicolon = stop < pairs->end && *stop == ';';
        pairs->unsure = pairs->after_semicolon || before_semicolon;
        pairs->after_semicolon = before_semicolon;
        pairs->at = stop < pairs->end ? stop + 1 : stop;
        if (stop == start)
            continue;
        const char *equals = memchr(start, '=', (size_t)(stop - start));
        size_t name_length = (size_t)((equals ? equals : stop) - start);
        pairs->name = target_decode(start, MIN(name_length, MAX_NAME_BYTES), true);
        pairs->raw_value = equals ? equals + 1 : stop;
        pairs->raw_length = (size_t)(stop - pairs->raw_value);
        return true;
    }
    return false;
}

char *pairs_value(const Pairs *pairs)
{
    return target_decode(pairs->raw_value, pairs->raw_length, true);
}

void pairs_clear(Pairs *pairs)
{
    g_clear_pointer(&pairs->name, g_free);
}
