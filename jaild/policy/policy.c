/* Merges the layers of settings. The project's file may come from a hostile repository: it is read once,
 * and until those very bytes are trusted, nothing in it gives a jail more than it had. */
#include "jaild/policy/policy.h"

#include <string.h>

#include "common/dirs.h"
#include "jaild/policy/config-file.h"
#include "jaild/policy/setting.h"
#include "jaild/policy/trust.h"

enum {
    MAX_KEYS_IN_NOTICE = 12,
};

typedef enum {
    LAYER_TEAM,
    LAYER_USER,
    LAYER_PROJECT,
    LAYER_FLAGS,
} Layer;

typedef struct {
    const Setting *current; /* these are for keys with a single value */
    const Setting *ceiling;
} Slot;

typedef struct {
    Policy *policy;
    GPtrArray *settings;   /* owns every Setting */
    Slot *slots;           /* one for each of policy_keys */
    GHashTable *variables; /* name to Setting */
} Merge;

static void merge_clear(Merge *merge)
{
    policy_unref(merge->policy);
    g_ptr_array_unref(merge->settings);
    g_hash_table_unref(merge->variables);
    g_free(merge->slots);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Merge, merge_clear)

static Merge merge_from_defaults(void)
{
    Merge merge = {
        .policy = g_atomic_rc_box_new0(Policy),
        .settings = g_ptr_array_new_with_free_func((GDestroyNotify)setting_free),
        .slots = g_new0(Slot, policy_key_count),
        .variables = g_hash_table_new(g_str_hash, g_str_equal),
    };
    merge.policy->paths = path_rules_new();
    merge.policy->notices = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < policy_key_count; i++) {
        if (!policy_keys[i].fallback)
            continue;
        Setting *setting = setting_from_default(&policy_keys[i]);
        g_ptr_array_add(merge.settings, setting);
        merge.slots[i].current = setting;
    }
    return merge;
}

static Slot *slot_of(const Merge *merge, const Setting *setting)
{
    return &merge->slots[setting->key - policy_keys];
}

/* The setting itself, or the team's if that is tighter. */
static const Setting *capped(const Merge *merge, const Setting *setting)
{
    const Setting *ceiling = slot_of(merge, setting)->ceiling;
    return ceiling && setting_widens(setting, ceiling) ? ceiling : setting;
}

static bool widens(const Merge *merge, const Setting *setting)
{
    return setting_widens(capped(merge, setting), slot_of(merge, setting)->current);
}

static bool apply_single(Merge *merge, const Setting *setting, Layer layer, GError **error)
{
    Slot *slot = slot_of(merge, setting);
    Widens order = setting->key->widens;
    if (layer == LAYER_TEAM && (order == WIDENS_IF_HIGHER || order == WIDENS_IF_LOWER)) {
        slot->ceiling = setting;
        slot->current = capped(merge, slot->current);
        return true;
    }
    slot->current = capped(merge, setting);
    if (slot->current == setting)
        return true;

    g_autofree char *wanted = setting_format(setting);
    g_autofree char *allowed = setting_format(slot->current);
    if (layer == LAYER_FLAGS)
        return fail(error, "%s: %s is beyond the team's limit of %s (%s)", setting->origin, wanted, allowed,
                    slot->current->origin);
    g_ptr_array_add(merge->policy->notices,
                    g_strdup_printf("%s: %s = %s is capped at %s by the team's policy (%s)", setting->origin,
                                    setting->name, wanted, allowed, slot->current->origin));
    return true;
}

static bool apply(Merge *merge, const Setting *setting, Layer layer, GError **error)
{
    const Key *key = setting->key;
    if (key->type == VALUE_VARIABLE) {
        g_hash_table_insert(merge->variables, setting->name, (gpointer)setting);
        return true;
    }
    if (key->type != VALUE_PATTERNS)
        return apply_single(merge, setting, layer, error);
    PathRuleKind rule = layer == LAYER_TEAM ? key->team_rule : key->rule;
    for (size_t i = 0; setting->patterns[i]; i++) {
        if (!path_rules_add(merge->policy->paths, rule, setting->patterns[i], error)) {
            g_prefix_error(error, "%s: ", setting->origin);
            return false;
        }
    }
    return true;
}

/* Appends the file's settings to `merge->settings`. */
static bool read_file(Merge *merge, const char *path, Layer layer, GBytes **content, GError **error)
{
    /* Through a link, a repository could have an error quote any file of the user's. */
    ConfigLinks links = layer == LAYER_PROJECT ? CONFIG_REFUSE_LINK : CONFIG_FOLLOW_LINK;
    if (!config_file_read(path, links, content, error))
        return false;
    return !*content || settings_from_file(path, *content, merge->settings, merge->policy->notices, error);
}

static bool apply_own_file(Merge *merge, const char *path, Layer layer, GError **error)
{
    guint first = merge->settings->len;
    g_autoptr(GBytes) content = NULL;
    if (path && !read_file(merge, path, layer, &content, error))
        return false;
    for (guint i = first; i < merge->settings->len; i++) {
        if (!apply(merge, merge->settings->pdata[i], layer, error))
            return false;
    }
    return true;
}

static bool apply_own_files(Merge *merge, const PolicySources *sources, GError **error)
{
    return apply_own_file(merge, sources->team_file, LAYER_TEAM, error) &&
           apply_own_file(merge, sources->user_file, LAYER_USER, error);
}

static char *describe_left_out(const char *path, const GPtrArray *left_out)
{
    GString *notice = g_string_new(NULL);
    g_string_printf(notice, "%s asks for more than your own settings give; left out:", path);
    for (guint i = 0; i < MIN(left_out->len, (guint)MAX_KEYS_IN_NOTICE); i++) {
        const Setting *setting = left_out->pdata[i];
        g_string_append_printf(notice, "%s [%s] %s", i ? "," : "", setting->key->section, setting->name);
    }
    if (left_out->len > MAX_KEYS_IN_NOTICE)
        g_string_append_printf(notice, " and %u more", left_out->len - MAX_KEYS_IN_NOTICE);
    g_string_append(notice, "; run `jailctl trust` to review and accept it");
    return g_string_free(notice, FALSE);
}

static bool apply_project_file(Merge *merge, const PolicySources *sources, GError **error)
{
    guint first = merge->settings->len;
    g_autofree char *path = g_build_filename(sources->worktree, POLICY_PROJECT_FILE, NULL);
    g_autoptr(GBytes) content = NULL;
    if (!read_file(merge, path, LAYER_PROJECT, &content, error))
        return false;

    bool is_trusted = content && trust_has(sources->project, content);
    g_autoptr(GPtrArray) left_out = g_ptr_array_new();
    for (guint i = first; i < merge->settings->len; i++) {
        Setting *setting = merge->settings->pdata[i];
        if (!is_trusted && widens(merge, setting))
            g_ptr_array_add(left_out, setting);
        else if (!apply(merge, setting, LAYER_PROJECT, error))
            return false;
    }
    if (left_out->len > 0)
        g_ptr_array_add(merge->policy->notices, describe_left_out(path, left_out));
    return true;
}

static bool apply_flags(Merge *merge, const char *const *flags, GError **error)
{
    for (size_t i = 0; flags && flags[i]; i++) {
        Setting *setting = setting_from_flag(flags[i], error);
        if (!setting)
            return false;
        g_ptr_array_add(merge->settings, setting);
        if (!apply(merge, setting, LAYER_FLAGS, error))
            return false;
    }
    return true;
}

/* Only the value in force has to fit the host: a team's or a project's file also serves larger ones. */
static bool store_single(Policy *policy, const Setting *setting, GError **error)
{
    const Key *key = setting->key;
    if (key->host_total && setting->origin && setting->number > key->host_total()) {
        g_autofree char *wanted = setting_format(setting);
        g_autofree char *total = setting_format(&(Setting){.key = key, .number = key->host_total()});
        return fail(error, "%s: %s of %s is more than this computer has (%s)", setting->origin, wanted,
                    setting->name, total);
    }
    gpointer field = G_STRUCT_MEMBER_P(policy, key->field);
    if (key->type == VALUE_NAME)
        *(char **)field = g_strdup(setting->text);
    else if (key->type == VALUE_CHOICE)
        *(guint *)field = (guint)setting->number;
    else
        *(guint64 *)field = setting->number == KEY_UNLIMITED ? 0 : setting->number;
    return true;
}

static Policy *merge_finish(Merge *merge, GError **error)
{
    for (size_t i = 0; i < policy_key_count; i++) {
        if (merge->slots[i].current && !store_single(merge->policy, merge->slots[i].current, error))
            return NULL;
    }
    g_autoptr(GStrvBuilder) environment = g_strv_builder_new();
    for (guint i = 0; i < merge->settings->len; i++) {
        const Setting *setting = merge->settings->pdata[i];
        if (g_hash_table_lookup(merge->variables, setting->name) != setting)
            continue;
        g_autofree char *variable = g_strconcat(setting->name, "=", setting->text, NULL);
        g_strv_builder_add(environment, variable);
    }
    merge->policy->environment = g_strv_builder_end(environment);
    return g_steal_pointer(&merge->policy);
}

Policy *policy_load(const PolicySources *sources, GError **error)
{
    g_auto(Merge) merge = merge_from_defaults();
    g_autofree char *shipped_rules = dirs_data("paths.rules");
    if (!path_rules_load(merge.policy->paths, shipped_rules, error) ||
        !apply_own_files(&merge, sources, error) || !apply_project_file(&merge, sources, error) ||
        !apply_flags(&merge, sources->flags, error))
        return NULL;
    return merge_finish(&merge, error);
}

static void policy_clear(gpointer data)
{
    Policy *policy = data;
    g_free(policy->image);
    g_strfreev(policy->environment);
    path_rules_free(policy->paths);
    g_ptr_array_unref(policy->notices);
}

Policy *policy_ref(Policy *policy)
{
    return g_atomic_rc_box_acquire(policy);
}

void policy_unref(Policy *policy)
{
    if (policy)
        g_atomic_rc_box_release_full(policy, policy_clear);
}

static char *describe_change(const Merge *merge, const Setting *setting)
{
    g_autofree char *value = setting_format(setting);
    GString *line = g_string_new(NULL);
    g_string_printf(line, "[%s] %s = %s", setting->key->section, setting->name, value);
    if (capped(merge, setting) != setting) {
        g_autofree char *ceiling = setting_format(capped(merge, setting));
        g_string_append_printf(line, " (capped at %s by the team's policy)", ceiling);
    }
    const Setting *current = slot_of(merge, setting)->current;
    if (current && widens(merge, setting)) {
        g_autofree char *otherwise = setting_format(current);
        g_string_append_printf(line, " (instead of %s)", otherwise);
    }
    return g_string_free(line, FALSE);
}

PolicyReview *policy_review_project(const PolicySources *sources, GError **error)
{
    g_auto(Merge) merge = merge_from_defaults();
    if (!apply_own_files(&merge, sources, error))
        return NULL;

    g_autoptr(PolicyReview) review = g_new0(PolicyReview, 1);
    review->file = g_build_filename(sources->worktree, POLICY_PROJECT_FILE, NULL);
    review->widening = g_ptr_array_new_with_free_func(g_free);
    review->others = g_ptr_array_new_with_free_func(g_free);
    guint first = merge.settings->len;
    if (!read_file(&merge, review->file, LAYER_PROJECT, &review->content, error))
        return NULL;
    review->is_trusted = review->content && trust_has(sources->project, review->content);
    for (guint i = first; i < merge.settings->len; i++) {
        const Setting *setting = merge.settings->pdata[i];
        g_ptr_array_add(widens(&merge, setting) ? review->widening : review->others,
                        describe_change(&merge, setting));
    }
    return g_steal_pointer(&review);
}

void policy_review_free(PolicyReview *review)
{
    g_free(review->file);
    g_bytes_unref(review->content);
    g_ptr_array_unref(review->widening);
    g_ptr_array_unref(review->others);
    g_free(review);
}
