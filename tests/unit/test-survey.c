#include "common/dirs.h"
#include "jaild/guard/survey.h"
#include "tests/unit/scratch-folder.h"

static char *with_parents(const char *path)
{
    char *inside = g_build_filename("tree", path, NULL);
    g_autofree char *parent = g_path_get_dirname(inside);
    assert_int_equal(g_mkdir_with_parents(parent, 0755), 0);
    return inside;
}

/* `paths` are separated by spaces. Each file holds its own path. */
static void make_files(const char *paths)
{
    g_auto(GStrv) each = g_strsplit(paths, " ", -1);
    for (char **path = each; *path; path++) {
        g_autofree char *file = with_parents(*path);
        assert_true(g_file_set_contents_full(file, *path, -1, G_FILE_SET_CONTENTS_NONE, 0700, NULL));
    }
}

static void make_link(const char *path, const char *target)
{
    g_autofree char *link = with_parents(path);
    assert_int_equal(symlink(target, link), 0);
}

static PathRules *default_rules(void)
{
    PathRules *rules = path_rules_new();
    g_autofree char *file = dirs_data("paths.rules");
    assert_true(path_rules_load(rules, file, NULL));
    return rules;
}

static void survey(PathRules *rules, const char *expected_hidden)
{
    g_autofree char *tree = g_canonicalize_filename("tree", NULL);
    assert_int_equal(g_mkdir_with_parents("shadow", 0700), 0);
    g_auto(GStrv) hidden = survey_worktree(tree, "shadow", rules, NULL, NULL);
    assert_non_null(hidden);
    g_autofree char *joined = g_strjoinv(" ", hidden);
    assert_string_equal(joined, expected_hidden);
}

static void expect(const PathRules *rules, PathClass class, const char *paths)
{
    g_auto(GStrv) each = g_strsplit(paths, " ", -1);
    for (char **path = each; *path; path++)
        if (path_rules_classify(rules, *path) != class)
            fail_msg("%s has class %d, not %d", *path, path_rules_classify(rules, *path), class);
}

static void lists_each_hidden_path_once(void **state)
{
    make_files("z.key .env .env.example .aws/a .aws/b/c.key app/.env.local .git/x.key sub/.git "
               "node_modules/a/.env .husky/_/h src/main.c");
    g_autoptr(PathRules) rules = default_rules();
    survey(rules, ".aws .env app/.env.local z.key");
}

static void protects_the_nix_files_that_direnv_uses(void **state)
{
    make_files("web/x other/x");
    assert_true(g_file_set_contents("tree/web/.envrc", "export A=1\nhas nix && use flake .#web\n", -1, NULL));
    assert_true(g_file_set_contents("tree/other/.envrc", "# use flake\n", -1, NULL));
    g_autoptr(PathRules) rules = default_rules();
    survey(rules, "");
    expect(rules, PATH_PROTECTED, "web/flake.nix web/flake.lock web/shell.nix");
    expect(rules, PATH_ORDINARY, "flake.nix other/flake.nix web/nix/package.nix");
}

static void protects_what_protected_links_lead_to(void **state)
{
    make_files("scripts/hook scripts/other shared/editor/tasks.json node_modules/tool/readme plain");
    make_link(".husky/pre-commit", "../middle");
    make_link("middle", "scripts/hook");
    make_link(".vscode", "shared/editor");
    make_link(".envrc", "detour/../not/yet");
    make_link(".githooks", "node_modules/tool");
    make_link("node_modules/tool/pre-push", "../../second");
    make_link(".mcp.json", ".mcp.json");
    make_link("ordinary", "plain");
    g_autoptr(PathRules) rules = default_rules();
    survey(rules, "");
    expect(rules, PATH_PROTECTED, "middle scripts/hook .vscode shared/editor/tasks.json not/yet second");
    expect(rules, PATH_ORDINARY, "scripts/other ordinary plain shared detour/file");
    assert_true(path_rules_leads_to_special(rules, "detour"));
}

static void hides_what_hidden_links_lead_to(void **state)
{
    make_files("config/values login agent/.credentials.json agent/notes ../outside/id_rsa");
    g_autofree char *absolute = g_canonicalize_filename("tree/login", NULL);
    make_link(".env", "config/values");
    make_link(".aws/credentials", absolute);
    make_link(".claude", "agent");
    make_link(".ssh", "../outside");
    make_link("elsewhere", "../outside");
    g_autoptr(PathRules) rules = default_rules();
    survey(rules, ".aws .env .ssh agent/.credentials.json config/values login");
    expect(rules, PATH_HIDDEN, "config/values login agent/.credentials.json");
    expect(rules, PATH_PROTECTED, "agent/notes");
}

static void hides_bare_repositories(void **state)
{
    make_files(
        "mirror/HEAD mirror/objects/x mirror/refs/x linked/HEAD linked/commondir half/HEAD half/refs/x");
    g_autoptr(PathRules) rules = default_rules();
    assert_true(path_rules_add(rules, PATH_RULE_SHOW, "mirror", NULL));
    survey(rules, "linked mirror");
    expect(rules, PATH_HIDDEN, "mirror/config linked/HEAD");
}

static void copies_no_secret(void **state)
{
    make_files(".env .husky/_/h .husky/_/deep/file .husky/_/.env .husky/pre-commit");
    make_link(".husky/_/alias", "h");
    assert_int_equal(link("tree/.env", "tree/.husky/_/linked"), 0);
    g_autoptr(PathRules) rules = default_rules();
    survey(rules, ".env .husky/_/.env");

    g_autofree char *text = NULL;
    assert_true(g_file_get_contents("shadow/.husky/_/deep/file", &text, NULL, NULL));
    assert_string_equal(text, ".husky/_/deep/file");
    assert_true(g_file_test("shadow/.husky/_/h", G_FILE_TEST_IS_EXECUTABLE));
    assert_true(g_file_test("shadow/.husky/_/alias", G_FILE_TEST_IS_SYMLINK));
    assert_false(g_file_test("shadow/.husky/_/.env", G_FILE_TEST_EXISTS));
    assert_false(g_file_test("shadow/.husky/_/linked", G_FILE_TEST_EXISTS));
    assert_false(g_file_test("shadow/.husky/pre-commit", G_FILE_TEST_EXISTS));
}

static void copies_through_no_link_in_the_shadow(void **state)
{
    make_files(".husky/_/h ../outside/x");
    assert_int_equal(mkdir("shadow", 0700), 0);
    assert_int_equal(symlink("../outside", "shadow/.husky"), 0);
    g_autoptr(PathRules) rules = default_rules();
    survey(rules, "");
    assert_false(g_file_test("outside/_", G_FILE_TEST_EXISTS));
}

static void protects_a_path_from_the_configuration(void **state)
{
    make_files("real/other scripts/check");
    make_link("../alias", "tree");
    make_link("tools", "real");
    make_link(".git/hooks/pre-commit", "../../scripts/check");
    g_autofree char *tree = g_canonicalize_filename("tree", NULL);
    g_autoptr(PathRules) rules = path_rules_new();
    const char *paths[] = {"alias/tools/hooks", "tree/.git/hooks", "tree-beside/file"};
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        g_autofree char *absolute = g_canonicalize_filename(paths[i], NULL);
        survey_protect_path(tree, absolute, rules);
    }
    expect(rules, PATH_PROTECTED, "tools real/hooks/pre-push scripts/check");
    expect(rules, PATH_ORDINARY, "real/other scripts file");
}

static void a_missing_worktree_is_an_error(void **state)
{
    g_autoptr(PathRules) rules = path_rules_new();
    g_autoptr(GError) error = NULL;
    assert_null(survey_worktree("/missing", ".", rules, NULL, &error));
    assert_string_equal(error->message, "cannot open the folder /missing: No such file or directory");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_folder_test(protects_the_nix_files_that_direnv_uses),
        scratch_folder_test(lists_each_hidden_path_once),
        scratch_folder_test(protects_what_protected_links_lead_to),
        scratch_folder_test(hides_what_hidden_links_lead_to),
        scratch_folder_test(hides_bare_repositories),
        scratch_folder_test(copies_no_secret),
        scratch_folder_test(copies_through_no_link_in_the_shadow),
        scratch_folder_test(protects_a_path_from_the_configuration),
        scratch_folder_test(a_missing_worktree_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
