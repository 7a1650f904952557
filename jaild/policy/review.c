/* What `jailctl trust` shows of a project's file. */
#include "jaild/policy/merge.h"
#include "jaild/policy/trust.h"

static char *describe_change(const Merge *merge, const Setting *setting)
{
    g_autofree char *value = setting_format(setting);
    GString *line = g_string_new(NULL);
    g_autofree char *heading = setting_heading(setting);
    g_string_append(line, heading);
    if (setting->key->type != VALUE_HEADING)
        g_string_append_printf(line, " %s = %s", setting->name, value);
    if (merge_capped(merge, setting) != setting) {
        g_autofree char *ceiling = setting_format(merge_capped(merge, setting));
        g_string_append_printf(line, " (capped at %s by the team's policy)", ceiling);
    }
    const Setting *current = merge_current(merge, setting->key);
    if (current && merge_widens(merge, setting)) {
        g_autofree char *otherwise = setting_format(current);
        g_string_append_printf(line, " (instead of %s)", otherwise);
    }
    return g_string_free(line, FALSE);
}

PolicyReview *policy_review_project(const PolicySources *sources, GError **error)
{
    g_auto(Merge) merge = merge_from_defaults();
    if (!merge_own_files(&merge, sources, error))
        return NULL;

    g_autoptr(PolicyReview) review = g_new0(PolicyReview, 1);
    review->file = g_build_filename(sources->worktree, POLICY_PROJECT_FILE, NULL);
    review->widening = g_ptr_array_new_with_free_func(g_free);
    review->others = g_ptr_array_new_with_free_func(g_free);
    guint first = merge.settings->len;
    if (!merge_read_file(&merge, review->file, LAYER_PROJECT, &review->content, error))
        return NULL;
    review->is_trusted = review->content && trust_has(sources->project, review->content);
    for (guint i = first; i < merge.settings->len; i++) {
        const Setting *setting = merge.settings->pdata[i];
        g_ptr_array_add(merge_widens(&merge, setting) ? review->widening : review->others,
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
