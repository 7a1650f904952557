#include "jaild/vm/extra-folders.h"

#include "common/files.h"
#include "jaild/guard/survey.h"
#include "jaild/policy/read-only.h"

#define NAME "read-only-%u"

bool extra_folders_survey(const Policy *policy, const char *folder, GError **error)
{
    for (guint i = 0; i < policy->read_only->len; i++) {
        const ReadOnlyFolder *extra = policy->read_only->pdata[i];
        g_autoptr(PathRules) rules = read_only_rules(policy);
        /* These rules have nothing copied. */
        g_auto(GStrv) hidden = survey_worktree(extra->real, folder, rules, NULL, error);
        g_autofree char *name = g_strdup_printf(NAME ".rules", i);
        g_autofree char *text = path_rules_to_text(rules);
        if (!hidden || !files_write_text(folder, name, text, error))
            return false;
    }
    return true;
}

bool extra_folders_give_guard(const Policy *policy, const char *folder, Sandbox *sandbox, GStrvBuilder *words,
                              int *fds, int first_number, GError **error)
{
    for (guint i = 0; i < policy->read_only->len; i++) {
        const ReadOnlyFolder *extra = policy->read_only->pdata[i];
        /* It may lie in another jail's worktree, whose guest could put a link in its place. */
        int fd = files_open_beneath("/", extra->real + 1, O_PATH | O_DIRECTORY);
        if (fd < 0)
            return fail_errno(error, "cannot open the read-only folder %s", extra->real);
        fds[i] = fd;
        g_autofree char *number = g_strdup_printf("%u", (guint)first_number + i);
        g_autofree char *inside = g_strdup_printf("/" NAME, i);
        g_autofree char *rules_inside = g_strconcat(inside, ".rules", NULL);
        g_autofree char *rules = g_strconcat(folder, rules_inside, NULL);
        g_autofree char *setting = g_strconcat(inside + 1, "=", inside, NULL);
        sandbox_add_options(sandbox, "--ro-bind-fd", number, inside, NULL);
        sandbox_bind(sandbox, SANDBOX_READ, rules, rules_inside);
        g_strv_builder_add_many(words, "--screened", setting, NULL);
    }
    return true;
}

GVariant *extra_folders_for_guest(const Policy *policy)
{
    GVariantBuilder mounts = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a(say)"));
    for (guint i = 0; i < policy->read_only->len; i++) {
        const ReadOnlyFolder *extra = policy->read_only->pdata[i];
        g_autofree char *name = g_strdup_printf(NAME, i);
        g_variant_builder_add(&mounts, "(s^ay)", name, extra->real);
        if (!g_str_equal(extra->path, extra->real))
            g_variant_builder_add(&mounts, "(s^ay)", name, extra->path);
    }
    return g_variant_builder_end(&mounts);
}
