/* The format is that of Python's configparser. GKeyFile rejects its comments and flattens its nested values.
 */
#include "jaild/secrets/aws-profile.h"

#include <string.h>

static bool names_profile(const char *section, bool is_config, const char *profile)
{
    if ((!is_config || strcmp(profile, "default") == 0) && strcmp(section, profile) == 0)
        return true;
    g_auto(GStrv) words = NULL;
    return is_config && g_shell_parse_argv(section, NULL, &words, NULL) && g_strv_length(words) == 2 &&
           strcmp(words[0], "profile") == 0 && strcmp(words[1], profile) == 0;
}

bool aws_profile_read(const char *path, bool is_config, const char *profile, GHashTable *settings,
                      bool *is_found, GError **error)
{
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return true;
    g_autofree char *content = NULL;
    if (!g_file_get_contents(path, &content, NULL, error))
        return false;

    g_auto(GStrv) lines = g_strsplit(content, "\n", -1);
    bool is_inside = false;
    size_t key_indent = G_MAXSIZE;
    for (size_t i = 0; lines[i]; i++) {
        size_t indent = strspn(lines[i], " \t");
        char *line = g_strstrip(lines[i]);
        /* What is indented under a key belongs to that key, as the settings of one service do. */
        if (!*line || *line == '#' || *line == ';' || indent > key_indent)
            continue;
        char *end = *line == '[' ? strrchr(line, ']') : strpbrk(line, "=:");
        if (!end)
            return fail(error, "%s:%zu: this line is neither a [section] nor a setting", path, i + 1);
        *end = '\0';
        key_indent = *line == '[' ? G_MAXSIZE : indent;
        if (*line == '[') {
            is_inside = names_profile(line + 1, is_config, profile);
            *is_found |= is_inside;
        } else if (is_inside && *g_strchug(end + 1)) {
            g_hash_table_replace(settings, g_ascii_strdown(g_strchomp(line), -1), g_strdup(end + 1));
        }
    }
    return true;
}
