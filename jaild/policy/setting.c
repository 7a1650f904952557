#include "jaild/policy/setting.h"

#include <string.h>

#include "common/text.h"
#include "common/units.h"
#include "jaild/policy/config-file.h"
#include "jaild/policy/config-value.h"

#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_"

enum {
    MAX_NAME_BYTES = 128,
    MAX_VARIABLE_BYTES = 64 * 1024,
    MAX_PATTERNS = 1000, /* the guard tries them on every file operation */
    SIZE_STEP = 1024 * 1024,
};

static Setting *setting_new(const Key *key, const char *name, const char *origin)
{
    Setting *setting = g_new(Setting, 1);
    *setting = (Setting){.key = key, .name = g_strdup(name), .origin = g_strdup(origin)};
    return setting;
}

void setting_free(Setting *setting)
{
    g_free(setting->name);
    g_free(setting->origin);
    g_free(setting->text);
    g_strfreev(setting->patterns);
    g_free(setting);
}

static char *format_number(const Key *key, guint64 number)
{
    if (key->may_be_none && number == KEY_UNLIMITED)
        return g_strdup("none");
    if (key->type == VALUE_CHOICE)
        return g_strdup(key->choices[number]);
    if (key->type == VALUE_SIZE)
        return units_format_size(number);
    if (key->type == VALUE_DURATION)
        return units_format_duration(number);
    return g_strdup_printf("%" G_GUINT64_FORMAT, number);
}

char *setting_format(const Setting *setting)
{
    if (setting->text)
        return text_visible(setting->text);
    if (!setting->patterns)
        return format_number(setting->key, setting->number);
    g_autofree char *joined = g_strjoinv("; ", setting->patterns);
    return text_visible(joined);
}

bool setting_widens(const Setting *setting, const Setting *other)
{
    switch (setting->key->widens) {
    case WIDENS_IF_HIGHER:
        return setting->number > other->number;
    case WIDENS_IF_LOWER:
        return setting->number < other->number;
    case WIDENS_IF_DIFFERENT:
        return setting->number != other->number || g_strcmp0(setting->text, other->text) != 0;
    case WIDENS_ALWAYS:
        return !setting->patterns || setting->patterns[0];
    case WIDENS_NEVER:
        return false;
    }
    return true;
}

static bool parse_count(const char *word, guint64 *count, GError **error)
{
    if (word[strspn(word, G_CSET_DIGITS)])
        return config_value_fail(error, word, "is not a whole number in plain digits");
    /* This saturates, and the key's maximum then refuses it. */
    *count = g_ascii_strtoull(word, NULL, 10);
    return true;
}

static bool parse_limit(Setting *setting, const char *word, GError **error)
{
    const Key *key = setting->key;
    guint64 number = 0;
    bool says_none = key->may_be_none && g_ascii_strcasecmp(word, "none") == 0;
    if (!says_none && !(key->type == VALUE_SIZE       ? units_parse_size(word, &number, error)
                        : key->type == VALUE_DURATION ? units_parse_duration(word, &number, error)
                                                      : parse_count(word, &number, error)))
        return false;
    if (key->may_be_none && number == 0) {
        setting->number = KEY_UNLIMITED;
        return true;
    }

    bool is_low = number < key->minimum;
    if (is_low || (key->maximum && number > key->maximum)) {
        g_autofree char *bound = format_number(key, is_low ? key->minimum : key->maximum);
        return config_value_fail(error, word, "is out of range: %s must be at %s %s", setting->name,
                                 is_low ? "least" : "most", bound);
    }
    setting->number = key->type == VALUE_SIZE ? number / SIZE_STEP * SIZE_STEP : number;
    return true;
}

static bool parse_choice(Setting *setting, const char *word, GError **error)
{
    const char *const *choices = setting->key->choices;
    for (setting->number = 0; choices[setting->number]; setting->number++) {
        if (g_ascii_strcasecmp(choices[setting->number], word) == 0)
            return true;
    }
    g_autofree char *all = g_strjoinv(", ", (GStrv)choices);
    return config_value_fail(error, word, "is not one of %s", all);
}

/* A name becomes part of a path. */
static bool parse_name(Setting *setting, const char *word, GError **error)
{
    if (*word == '.' || word[strspn(word, NAME_CHARACTERS ".-")] || strlen(word) > MAX_NAME_BYTES)
        return config_value_fail(error, word,
                                 "is not a plain name: up to %d letters, digits, dots, dashes and "
                                 "underscores, with no dot first",
                                 MAX_NAME_BYTES);
    setting->text = g_strdup(word);
    return true;
}

static bool parse_word(Setting *setting, const char *word, GError **error)
{
    if (!*word)
        return fail(error, "%s has no value", setting->name);
    if (setting->key->type == VALUE_CHOICE)
        return parse_choice(setting, word, error);
    if (setting->key->type == VALUE_NAME)
        return parse_name(setting, word, error);
    return parse_limit(setting, word, error);
}

static bool parse_variable(Setting *setting, const char *written, GError **error)
{
    const char *name = setting->name;
    if (g_ascii_isdigit(*name) || name[strspn(name, NAME_CHARACTERS)] || strlen(name) > MAX_NAME_BYTES)
        return config_value_fail(error, name,
                                 "is not a variable's name: up to %d letters, digits and underscores, "
                                 "with no digit first",
                                 MAX_NAME_BYTES);
    if (strlen(written) > MAX_VARIABLE_BYTES)
        return fail(error, "the value of %s is longer than 64 KiB", name);
    setting->text = config_value_text(written, error);
    return setting->text != NULL;
}

static bool parse_patterns(Setting *setting, const char *written, GPtrArray *notices, GError **error)
{
    bool is_mixed = false;
    setting->patterns = config_value_patterns(written, &is_mixed, error);
    if (!setting->patterns)
        return false;
    guint count = g_strv_length(setting->patterns);
    if (count > MAX_PATTERNS)
        return fail(error, "%s has more than %d patterns", setting->name, MAX_PATTERNS);
    for (guint i = 0; i < count; i++) {
        if (!path_pattern_check(setting->patterns[i], error))
            return false;
    }
    if (is_mixed)
        g_ptr_array_add(notices, g_strdup_printf("%s: %s is read as %u patterns, as a space also ends one; "
                                                 "quote a name with a space, and start a comment with #",
                                                 setting->origin, setting->name, count));
    return true;
}

static bool parse_written(Setting *setting, const char *written, GPtrArray *notices, GError **error)
{
    if (setting->key->type == VALUE_PATTERNS)
        return parse_patterns(setting, written, notices, error);
    if (setting->key->type == VALUE_VARIABLE)
        return parse_variable(setting, written, error);
    g_autofree char *word = config_value_word(written, error);
    return word && parse_word(setting, word, error);
}

Setting *setting_from_default(const Key *key)
{
    Setting *setting = setting_new(key, key->name, NULL);
    parse_word(setting, key->fallback, NULL);
    if (key->host_share) {
        guint64 share = key->host_share();
        setting->number = CLAMP(share, key->minimum, setting->number);
    }
    return setting;
}

Setting *setting_from_flag(const char *flag, GError **error)
{
    size_t name_length = strcspn(flag, "=");
    g_autofree char *name = g_strndup(flag, name_length);
    g_autofree char *origin = g_strconcat("--", name, NULL);
    g_autofree char *word = g_strstrip(g_strdup(flag + name_length + (flag[name_length] == '=')));
    const Key *key = keys_find("jail", name, error);
    g_autoptr(Setting) setting = key ? setting_new(key, name, origin) : NULL;
    if (setting && parse_word(setting, word, error))
        return g_steal_pointer(&setting);
    g_prefix_error(error, "%s: ", origin);
    return NULL;
}

static bool add_entry(const ConfigEntry *entry, const char *origin, GPtrArray *settings, GPtrArray *notices,
                      GError **error)
{
    if (!entry->key)
        return keys_check_section(entry->section, error);
    const Key *key = keys_find(entry->section, entry->key, error);
    if (!key)
        return false;
    Setting *setting = setting_new(key, entry->key, origin);
    g_ptr_array_add(settings, setting);
    return parse_written(setting, entry->value, notices, error);
}

bool settings_from_file(const char *path, GBytes *content, GPtrArray *settings, GPtrArray *notices,
                        GError **error)
{
    g_autoptr(GPtrArray) entries = config_file_parse(path, content, error);
    if (!entries)
        return false;
    for (guint i = 0; i < entries->len; i++) {
        const ConfigEntry *entry = entries->pdata[i];
        g_autofree char *origin = g_strdup_printf("%s:%d", path, entry->line);
        if (!add_entry(entry, origin, settings, notices, error)) {
            g_prefix_error(error, "%s: ", origin);
            return false;
        }
    }
    return true;
}
