/* Which paths are private as a jail starts, by the real survey and git. */
#include "tests/unit/played-jail.h"

#include "jaild/files/ignores.h"
#include "jaild/guard/survey.h"
#include "jaild/private-paths.h"

/* Starts a jail that goes on to change an ignore file. Returns which of `paths` its guard takes for private.
 */
static const char *private_among(const char *listed, const char *paths)
{
    g_autofree char *worktree = g_canonicalize_filename("shop", NULL);
    g_autofree char *git_dir = g_build_filename(worktree, ".git", NULL);
    JailFolder folder = {.project = {worktree, worktree, git_dir, git_dir}};
    g_autoptr(PathRules) rules = path_rules_new();
    g_autoptr(IgnoreRules) ignores = ignore_rules_new();
    g_auto(GStrv) environment = g_get_environ();
    assert_true(path_rules_parse(rules, "packages node_modules\n", NULL) &&
                path_rules_parse(rules, listed, NULL));
    g_auto(GStrv) hidden = survey_worktree(worktree, ".", rules, ignores, NULL);
    assert_true(hidden && private_paths_settle(&folder.project, (const char *const *)environment, ignores,
                                               rules, hidden, NULL, NULL));
    assert_true(ignores_remember(&folder, ignores, g_get_real_time(), NULL));

    g_autofree char *text = path_rules_to_text(rules);
    g_autoptr(PathRules) guards = path_rules_new();
    assert_true(path_rules_parse(guards, text, NULL));
    static char found[200];
    found[0] = '\0';
    g_auto(GStrv) each = g_strsplit(paths, " ", -1);
    for (char **path = each; *path; path++) {
        if (path_rules_is_private(guards, *path)) {
            g_strlcat(found, found[0] ? " " : "", sizeof found);
            g_strlcat(found, *path, sizeof found);
        }
    }
    return found;
}

static void no_edit_to_an_ignore_file_shares_a_private_folder(void **state)
{
    played_shell("git init -q; echo /node_modules >.gitignore");
    assert_string_equal(private_among("", "node_modules test/node_modules"), "node_modules");
    played_shell("echo '!node_modules' >>.gitignore");
    assert_string_equal(private_among("", "node_modules test/node_modules"), "node_modules");
    played_shell("echo other/node_modules >.gitignore");
    assert_string_equal(private_among("", "node_modules test/node_modules"), "node_modules");
    played_shell("mkdir node_modules; touch node_modules/a; git add node_modules");
    assert_string_equal(private_among("", "node_modules test/node_modules"), "");
}

static void another_spelling_shares_nothing(void **state)
{
    played_shell("git init -q; echo /web/node_modules >.gitignore");
    assert_string_equal(private_among("", "web/Node_Modules WEB/node_modules"), "web/Node_Modules");
    played_shell(
        "mkdir -p WEB/node_modules; touch WEB/node_modules/a; git add WEB; echo node_modules >.gitignore");
    assert_string_equal(private_among("", "web/node_modules WEB/node_modules"), "web/node_modules");
}

static void a_tracked_folder_keeps_the_private_ones_in_it(void **state)
{
    played_shell("git init -q; mkdir -p build/ci/node_modules; touch build/ci/node_modules/a; git add build");
    assert_string_equal(private_among("private build\nprivate target\n",
                                      "build/new build/node_modules build/target build/ci/node_modules/a "
                                      "build/ci/node_modules/b/node_modules"),
                        "build/node_modules build/target");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_folder_test(no_edit_to_an_ignore_file_shares_a_private_folder),
        scratch_folder_test(another_spelling_shares_nothing),
        scratch_folder_test(a_tracked_folder_keeps_the_private_ones_in_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
