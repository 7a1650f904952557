#include "jaild/policy/ignore-rules.h"

#include <string.h>

#include "common/escaped-words.h"
#include "jaild/policy/glob.h"

typedef struct {
    GStrv globs;
    guint length;
    bool negates, needs_folder;
} Rule;

struct IgnoreRules {
    GHashTable *by_folder; /* of GArray of Rule */
    GString *text;
};

static void rule_clear(gpointer rule)
{
    g_strfreev(((Rule *)rule)->globs);
}

IgnoreRules *ignore_rules_new(void)
{
    IgnoreRules *rules = g_new(IgnoreRules, 1);
    *rules =
        (IgnoreRules){g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref),
                      g_string_new(NULL)};
    return rules;
}

void ignore_rules_free(IgnoreRules *rules)
{
    if (!rules)
        return;
    g_hash_table_unref(rules->by_folder);
    g_string_free(rules->text, TRUE);
    g_free(rules);
}

static void trim(char *line)
{
    size_t length = strlen(line);
    length -= length > 0 && line[length - 1] == '\r';
    while (length > 0 && line[length - 1] == ' ' && !(length > 1 && line[length - 2] == '\\'))
        length--;
    line[length] = '\0';
}

static void add_line(GArray *list, char *line)
{
    trim(line);
    bool negates = line[0] == '!';
    const char *pattern = line + negates;
    if (line[0] == '#' || !pattern[strspn(pattern, "/")])
        return;
    /* A final "**" is all that is inside, at one level or more. */
    bool needs_folder = g_str_has_suffix(pattern, "/");
    g_autofree char *bare = g_strndup(pattern, strlen(pattern) - needs_folder);
    g_autofree char *whole =
        g_strconcat(bare, g_str_has_suffix(bare, "/" GLOB_ANY_FOLDERS) ? "/*" : "", NULL);
    GStrv globs = glob_split_pattern(whole);
    g_array_append_val(list, ((Rule){globs, g_strv_length(globs), negates, needs_folder}));
}

void ignore_rules_add(IgnoreRules *rules, const char *folder, const char *untrusted_text)
{
    escaped_words_add(rules->text, folder);
    escaped_words_add(rules->text, untrusted_text);
    g_string_append_c(rules->text, '\n');
    GArray *list = g_hash_table_lookup(rules->by_folder, folder);
    if (!list) {
        list = g_array_new(FALSE, FALSE, sizeof(Rule));
        g_array_set_clear_func(list, rule_clear);
        g_hash_table_insert(rules->by_folder, g_strdup(folder), list);
    }
    g_auto(GStrv) lines =
        g_strsplit(untrusted_text + (g_str_has_prefix(untrusted_text, "\xef\xbb\xbf") ? 3 : 0), "\n", -1);
    for (char **line = lines; *line; line++)
        add_line(list, *line);
}

/* `lists[i]` has the rules of the folder that holds `names[i]`. The deepest file's last line wins. */
static bool matches_at(GArray *const *lists, char **names, guint count, bool is_folder)
{
    for (guint level = count; level-- > 0;) {
        for (guint i = lists[level] ? lists[level]->len : 0; i-- > 0;) {
            const Rule *rule = &g_array_index(lists[level], Rule, i);
            if ((is_folder || !rule->needs_folder) &&
                glob_levels_match(rule->globs, rule->length, names + level, count - level))
                return !rule->negates;
        }
    }
    return false;
}

bool ignore_rules_match(const IgnoreRules *rules, const char *path, bool is_folder)
{
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    guint count = g_strv_length(names);
    g_autofree GArray **lists = g_new(GArray *, count);
    g_autoptr(GString) folder = g_string_new(NULL);
    for (guint i = 0; i < count; i++) {
        lists[i] = g_hash_table_lookup(rules->by_folder, folder->str);
        if (matches_at(lists, names, i + 1, is_folder || i + 1 < count))
            return true;
        g_string_append(i ? g_string_append_c(folder, '/') : folder, names[i]);
    }
    return false;
}

char *ignore_rules_to_text(const IgnoreRules *rules)
{
    return g_strdup(rules->text->str);
}

IgnoreRules *ignore_rules_from_text(const char *text)
{
    IgnoreRules *rules = ignore_rules_new();
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) words = escaped_words_split(*line);
        if (words && g_strv_length(words) == 2)
            ignore_rules_add(rules, words[0], words[1]);
    }
    return rules;
}
