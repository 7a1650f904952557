#include "jaild/policy/package-folders.h"

#include <string.h>

#include "common/escaped-words.h"
#include "jaild/policy/ignore-rules.h"

struct PackageFolders {
    char *text;
    IgnoreRules *ignores;
    GHashTable *lines; /* folder -> all that its ignore files say */
};

PackageFolders *package_folders_new(const char *text)
{
    PackageFolders *folders = g_new(PackageFolders, 1);
    *folders = (PackageFolders){g_strdup(text), ignore_rules_from_text(text),
                                g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    g_auto(GStrv) files = g_strsplit(text, "\n", -1);
    for (char **file = files; *file; file++) {
        g_auto(GStrv) words = escaped_words_split(*file);
        if (words && g_strv_length(words) == 2)
            g_hash_table_insert(
                folders->lines, g_strdup(words[0]),
                g_strconcat(words[1], "\n", g_hash_table_lookup(folders->lines, words[0]), NULL));
    }
    return folders;
}

void package_folders_free(PackageFolders *folders)
{
    g_hash_table_unref(folders->lines);
    ignore_rules_free(folders->ignores);
    g_free(folders->text);
    g_free(folders);
}

const char *package_folders_text(const PackageFolders *folders)
{
    return folders->text;
}

static bool has_rule_for(const char *text, const char *name)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) names =
            **line == '#' || !strstr(*line, name) ? NULL : g_strsplit_set(*line, "/! \r", -1);
        if (names && g_strv_contains((const char *const *)names, name))
            return true;
    }
    return false;
}

bool package_folders_is_private(const PackageFolders *folders, const char *name, char **names, guint depth)
{
    /* The ignore files do not know this spelling, and some filesystems take it for the usual one. */
    if (!g_str_equal(names[depth - 1], name))
        return true;
    bool is_named = false;
    g_autoptr(GString) path = g_string_new(NULL);
    for (guint i = 0; i < depth; i++) {
        const char *lines = g_hash_table_lookup(folders->lines, path->str);
        is_named |= lines && has_rule_for(lines, name);
        g_string_append(i ? g_string_append_c(path, '/') : path, names[i]);
    }
    /* Some projects ignore only what is in the folder, and a virtual environment does that by itself. */
    return !is_named || ignore_rules_match(folders->ignores, g_string_append(path, "/content")->str, false);
}
