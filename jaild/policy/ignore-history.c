#include "jaild/policy/ignore-history.h"

#include <string.h>

#include "common/escaped-words.h"

#define MAX_GENERATIONS 64

typedef struct {
    gint64 until;
    IgnoreRules *rules;
} Generation;

struct IgnoreHistory {
    GArray *generations; /* oldest first */
};

char *ignore_history_extend(const char *text, const IgnoreRules *rules, gint64 time)
{
    g_autofree char *rules_text = ignore_rules_to_text(rules);
    g_autoptr(GString) added = g_string_new(NULL);
    g_string_printf(added, "%" G_GINT64_FORMAT, time);
    escaped_words_add(added, rules_text);

    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    guint count = MAX(g_strv_length(lines), 1) - 1;
    if (count > 0 && g_strcmp0(strchr(lines[count - 1], ' '), strchr(added->str, ' ')) == 0)
        count--;
    GString *extended = g_string_new(NULL);
    /* The oldest is the last to go, as it has the least of what jails wrote. */
    for (guint i = 0; i < count; i++)
        if (i != 1 || count < MAX_GENERATIONS)
            g_string_append_printf(extended, "%s\n", lines[i]);
    g_string_append_printf(extended, "%s\n", added->str);
    return g_string_free(extended, FALSE);
}

static void generation_clear(gpointer generation)
{
    ignore_rules_free(((Generation *)generation)->rules);
}

IgnoreHistory *ignore_history_from_text(const char *text)
{
    GArray *generations = g_array_new(FALSE, FALSE, sizeof(Generation));
    g_array_set_clear_func(generations, generation_clear);
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) words = escaped_words_split(*line);
        if (words && g_strv_length(words) == 2)
            g_array_append_val(generations, ((Generation){g_ascii_strtoll(words[0], NULL, 10),
                                                          ignore_rules_from_text(words[1])}));
    }
    return g_memdup2(&(IgnoreHistory){generations}, sizeof(IgnoreHistory));
}

void ignore_history_free(IgnoreHistory *history)
{
    g_array_unref(history->generations);
    g_free(history);
}

const IgnoreRules *ignore_history_get(const IgnoreHistory *history, guint index)
{
    return index < history->generations->len ? g_array_index(history->generations, Generation, index).rules
                                             : NULL;
}

bool ignore_history_match(const IgnoreHistory *history, const char *path, bool is_folder, gint64 birth)
{
    if (history->generations->len == 0)
        return false;
    const Generation *then = &g_array_index(history->generations, Generation, 0);
    const Generation *now = then + history->generations->len - 1;
    while (then < now && then->until <= birth)
        then++;
    return ignore_rules_match(now->rules, path, is_folder) &&
           (then == now || ignore_rules_match(then->rules, path, is_folder));
}
