#include "common/escaped-words.h"

void escaped_words_add(GString *text, const char *word)
{
    if (text->len > 0 && text->str[text->len - 1] != '\n')
        g_string_append_c(text, ' ');
    if (!word || !*word)
        g_string_append_c(text, '%');
    for (const char *at = word; at && *at; at++) {
        if (g_ascii_isgraph(*at) && *at != '%')
            g_string_append_c(text, *at);
        else
            g_string_append_printf(text, "%%%02X", (guchar)*at);
    }
}

GStrv escaped_words_split(const char *line)
{
    g_auto(GStrv) escaped = g_strsplit(line, " ", -1);
    g_auto(GStrv) words = g_new0(char *, g_strv_length(escaped) + 1);
    for (size_t i = 0; escaped[i]; i++) {
        words[i] = g_str_equal(escaped[i], "%") ? g_strdup("") : g_uri_unescape_string(escaped[i], NULL);
        if (!words[i])
            return NULL;
    }
    return g_steal_pointer(&words);
}
