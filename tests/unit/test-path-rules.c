#include "common/dirs.h"
#include "jaild/policy/path-rules.h"
#include "tests/unit/scratch-folder.h"

#include <string.h>

static PathRules *rules_from(const char *text)
{
    PathRules *rules = path_rules_new();
    assert_true(g_file_set_contents("rules", text, -1, NULL));
    assert_true(path_rules_load(rules, "rules", NULL));
    return rules;
}

static PathRules *default_rules(void)
{
    PathRules *rules = path_rules_new();
    g_autofree char *file = dirs_data("paths.rules");
    assert_true(path_rules_load(rules, file, NULL));
    return rules;
}

/* `paths` are separated by spaces. */
static void expect(const PathRules *rules, PathClass class, const char *paths)
{
    g_auto(GStrv) each = g_strsplit(paths, " ", -1);
    for (char **path = each; *path; path++)
        if (path_rules_classify(rules, *path) != class)
            fail_msg("%s has class %d, not %d", *path, path_rules_classify(rules, *path), class);
}

static void defaults_sort_a_typical_project(void **state)
{
    g_autoptr(PathRules) rules = default_rules();
    expect(rules, PATH_HIDDEN,
           ".env app/.env.production .git a/.git/config .aws/config id_ed25519 tls/server.key privkey.pem "
           ".netrc .claude/settings.local.json .husky/_/h .idea/deploy.key .ssh/.env.example");
    expect(rules, PATH_PROTECTED,
           ".agent-jail.conf .envrc a/.envrc .vscode/tasks.json web/.vscode/settings.json x.code-workspace "
           ".idea/a/b.xml .claude/settings.json .claude/hooks/x .mcp.json .husky/pre-commit mise.toml");
    expect(
        rules, PATH_ORDINARY,
        "src/main.c .env.example .env.local.sample .environment id_ed25519.pub certifi/cacert.pem .gitignore "
        ".github/workflows/ci.yml .vscode .vscode/extensions.json .claude/commands/x.md CLAUDE.md");
    assert_int_equal(path_rules_classify(rules, ""), PATH_ORDINARY);
}

static void no_other_spelling_gets_round_a_rule(void **state)
{
    g_autoptr(PathRules) rules = default_rules();
    assert_true(path_rules_add(rules, PATH_RULE_HIDE, "Caf\u00e9", NULL));
    expect(rules, PATH_HIDDEN, ".ENV .Git .g\u200cit .\u017fsh a.\u212aey CAFE\u0301 \xff.key .ENV.EXAMPLE");
    expect(rules, PATH_HIDDEN, "\xe2/.env \xf0\x9f/.git \u200c/.env");
    expect(rules, PATH_PROTECTED, ".VSCode/Tasks.JSON");
}

static void patterns_read_as_in_gitignore(void **state)
{
    g_autoptr(PathRules) rules = rules_from("hide /top\nhide a/b\nhide any/\nhide in/**\nhide x/**/y\n"
                                            "hide v?.[0-9][!a]\nhide \\*star\nhide one/*/deep\n");
    expect(rules, PATH_HIDDEN,
           "top top/below a/b p/any/q in/f in/f/g x/y x/1/2/y v1.2b v\u4e16.2b *star one/1/deep");
    expect(rules, PATH_ORDINARY, "p/top topping p/a/b a in x/1 x/1/yy v1.2a v.2b v1.xb astar one/1/2/deep");
}

static void show_lifts_only_plain_hiding(void **state)
{
    g_autoptr(PathRules) rules =
        rules_from("hide *.key\nhide vault\nconceal team.key\ncopy cache\nprotect run.key\n"
                   "show /open\nshow vault/readme\n");
    expect(rules, PATH_ORDINARY, "open/a.key open/vault/x");
    expect(rules, PATH_HIDDEN, "open/team.key open/.git open/cache vault/readme OPEN/a.key");
    expect(rules, PATH_PROTECTED, "open/run.key");
    assert_true(path_rules_is_copied(rules, "cache/a.key") && path_rules_is_secret(rules, "cache/a.key"));
    assert_false(path_rules_is_secret(rules, "cache/a"));
    assert_false(path_rules_is_copied(rules, "vault"));
}

static void vendor_folders_hide_what_is_protected_anywhere(void **state)
{
    g_autoptr(PathRules) rules = default_rules();
    path_rules_add_literal(rules, PATH_RULE_PROTECT, "node_modules/hooks");
    expect(rules, PATH_HIDDEN, "node_modules/a/.idea/x node_modules/a/.vscode/settings.json");
    expect(rules, PATH_PROTECTED, "node_modules/hooks/run .husky/node_modules/x");
    expect(rules, PATH_ORDINARY, "node_modules node_modules/a/index.js");
}

/* `ignore_files` are pairs of a folder and a text. */
static PathRules *with_private(const char *const *ignore_files)
{
    g_autoptr(PathRules) rules = default_rules();
    g_autoptr(IgnoreRules) ignores = ignore_rules_new();
    for (const char *const *file = ignore_files; *file; file += 2)
        ignore_rules_add(ignores, file[0], file[1]);
    assert_true(path_rules_add(rules, PATH_RULE_PRIVATE, "/app/out", NULL));
    path_rules_add_literal(rules, PATH_RULE_TRACKED, "action/node_modules");
    expect(rules, PATH_ORDINARY, "node_modules app/out");
    path_rules_enable_private(rules, ignores);
    g_autofree char *text = path_rules_to_text(rules);
    return rules_from(text);
}

static void package_folders_are_private_unless_the_project_means_to_commit_them(void **state)
{
    g_autoptr(PathRules) bare = with_private((const char *[]){NULL});
    expect(bare, PATH_HIDDEN, "node_modules a/b/Node_Modules/x .venv/bin/python infra/.terraform app/out/a");
    expect(bare, PATH_ORDINARY, "action/node_modules/a/node_modules/b out venv .terraform.lock.hcl app");

    g_autoptr(PathRules) rules = with_private((const char *[]){
        "", "/node_modules/\nbuild\n**/.terraform/*\n", "web", "node_modules\n!fixture/node_modules\n", "old",
        "/.venv", "new", "# .venv\n.venv.lock\n", NULL});
    expect(rules, PATH_HIDDEN,
           "node_modules build/node_modules web/a/node_modules a/.terraform new/.venv old/.venv");
    expect(rules, PATH_ORDINARY, "test/node_modules web/fixture/node_modules/a old/test/.venv");
}

static void a_private_path_is_no_secret_but_may_hold_one(void **state)
{
    g_autoptr(PathRules) rules = with_private((const char *[]){NULL});
    assert_false(path_rules_is_secret(rules, "node_modules/a"));
    assert_true(path_rules_is_secret(rules, "node_modules/a/.env"));
    assert_false(path_rules_is_private(rules, ".env"));
    assert_false(path_rules_leads_to_special(rules, "app"));

    g_autoptr(PathRules) guests = path_rules_new();
    g_autofree char *text = path_rules_private_text(rules);
    assert_null(strstr(text, "hide"));
    assert_true(path_rules_parse(guests, text, NULL));
    g_autofree char *top = path_rules_private_top(guests, "é/a/node_modules/b/node_modules/c");
    assert_string_equal(top, "é/a/node_modules");
    assert_null(path_rules_private_top(guests, "action/node_modules/a"));
    assert_true(path_rules_may_end_private(guests, "out") && path_rules_may_end_private(guests, ".venv"));
    assert_false(path_rules_may_end_private(guests, "app"));
}

static void folders_on_the_way_are_known(void **state)
{
    g_autoptr(PathRules) rules =
        rules_from("protect **/.vscode/tasks.json\nhide a/b/c\nshow s/t\nprotect .envrc\n");
    const char *leading[] = {".vscode", "web/.VSCODE", "a", "a/b"};
    const char *others[] = {"", "web", "b", "x/a", "a/b/c", "a/x", "s", ".envrc"};
    for (size_t i = 0; i < G_N_ELEMENTS(leading); i++)
        assert_true(path_rules_leads_to_special(rules, leading[i]));
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
        assert_false(path_rules_leads_to_special(rules, others[i]));
}

static void any_literal_survives_the_text_form(void **state)
{
    const char *paths[] = {"new\nline", "a*", "**/b", "[c]?", "back\\", " space ", "100%41", "!#", "\xff\r"};
    g_autoptr(PathRules) written = path_rules_new();
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++)
        path_rules_add_literal(written, PATH_RULE_PROTECT, paths[i]);
    g_autofree char *text = path_rules_to_text(written);
    g_autoptr(PathRules) rules = rules_from(text);
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++)
        assert_int_equal(path_rules_classify(rules, paths[i]), PATH_PROTECTED);
    expect(rules, PATH_ORDINARY, "new ab x/b b cx space 100A sub/a*");

    path_rules_add_literal(rules, PATH_RULE_PROTECT, "");
    expect(rules, PATH_PROTECTED, "new x/b");
}

static void mistakes_are_reported_with_their_line(void **state)
{
    const char *lines[] = {"hyde x",  "hide",     "hide /",    "hide !x",          "hide a//b", "hide ../a",
                           "hide [a", "hide a\\", "hide a%zz", "hide [[:digit:]]", "hide a%00"};
    for (size_t i = 0; i < G_N_ELEMENTS(lines); i++) {
        g_autoptr(PathRules) rules = path_rules_new();
        g_autoptr(GError) error = NULL;
        g_autofree char *text = g_strconcat("# a comment\r\n\n", lines[i], NULL);
        assert_true(g_file_set_contents("rules", text, -1, NULL));
        if (path_rules_load(rules, "rules", &error) || !g_str_has_prefix(error->message, "rules:3: "))
            fail_msg("\"%s\" was not reported", lines[i]);
    }
}

static void many_wildcards_stay_fast(void **state)
{
    g_autoptr(PathRules) rules =
        rules_from("hide *a*a*a*a*a*a*a*a*a*a*a*a*b*\nhide **/a/**/a/**/a/**/a/**/a/**/a/**/a/**/b/*\n");
    g_autoptr(GString) path = g_string_new(NULL);
    for (int i = 0; i < 650; i++)
        g_string_append(path, i < 400 ? "a/" : "a");
    gint64 start = g_get_monotonic_time();
    expect(rules, PATH_ORDINARY, path->str);
    assert_in_range(g_get_monotonic_time() - start, 0, 2 * G_USEC_PER_SEC);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_folder_test(defaults_sort_a_typical_project),
        scratch_folder_test(no_other_spelling_gets_round_a_rule),
        scratch_folder_test(patterns_read_as_in_gitignore),
        scratch_folder_test(show_lifts_only_plain_hiding),
        scratch_folder_test(vendor_folders_hide_what_is_protected_anywhere),
        scratch_folder_test(package_folders_are_private_unless_the_project_means_to_commit_them),
        scratch_folder_test(a_private_path_is_no_secret_but_may_hold_one),
        scratch_folder_test(folders_on_the_way_are_known),
        scratch_folder_test(any_literal_survives_the_text_form),
        scratch_folder_test(mistakes_are_reported_with_their_line),
        scratch_folder_test(many_wildcards_stay_fast),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
