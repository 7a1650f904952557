#include "jaild/gate/answer.h"

#include "common/text.h"

void answer_say(GString *answer, const char *text)
{
    g_auto(GStrv) lines = g_strsplit_set(text, "\r\n", -1);
    for (size_t i = 0; lines[i]; i++) {
        g_autofree char *line = text_visible_short(g_strchomp(lines[i]), 2500);
        if (line[0])
            g_string_append_printf(answer, "say %s\n", line);
    }
}

void answer_end(GString *answer, const GError *error)
{
    if (error)
        answer_say(answer, error->message);
    g_string_append(answer, error ? "failed\n" : "done\n");
}
