#include "common/files.h"
#include "jaild/policy/ignore-history.h"
#include "tests/unit/scratch-folder.h"

static const char *const ignore_files[][2] = {
    {"",
     "\xef\xbb\xbf*.log\r\n!keep.log\n# comment\n\\#hash\nbuild/\n/top\ndocs/*.html\na/**/z\nall/**\n!all/x\n"
     "**/cache\ntrailing  \nspace\\ \n[0-9]?.tmp\ngone\n!gone/back\n\\!bang\nCase\n/\n!\n[open\n"},
    {"sub", "!*.log\n/top\nown/\n*.c\n!/main.c"},
};

static const char *const paths[] = {
    "x.log",       "keep.log",      "d/keep.log",    "sub/x.log",  "sub/d/x.log",  "#hash",    "# comment",
    "build/x",     "d/build/x",     "e/build",       "top",        "d/top",        "sub/top",  "sub/d/top",
    "docs/a.html", "docs/d/a.html", "d/docs/a.html", "a/z",        "a/b/c/z",      "d/a/z",    "all/x",
    "all/y",       "all/d/x",       "d/all",         "cache",      "d/cache/x",    "trailing", "space ",
    "space",       "1a.tmp",        "a1.tmp",        "gone/back",  "!bang",        "Case",     "case",
    "[open",       "sub/own/x",     "own/x",         "sub/main.c", "sub/d/main.c", "main.c",
};

static bool git_succeeds(const char *first, const char *second, const char *third)
{
    int status = 0;
    char *environment[] = {"GIT_CONFIG_NOSYSTEM=1", NULL};
    assert_true(g_spawn_sync(NULL, (char *[]){"git", (char *)first, (char *)second, (char *)third, NULL},
                             environment, G_SPAWN_SEARCH_PATH | G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL, NULL,
                             NULL, &status, NULL));
    return status == 0;
}

static void each_verdict_is_gits(void **state)
{
    assert_true(git_succeeds("init", "-q", "."));
    g_autoptr(IgnoreRules) read = ignore_rules_new();
    for (size_t i = 0; i < G_N_ELEMENTS(ignore_files); i++) {
        g_autofree char *folder = g_strconcat("./", ignore_files[i][0], NULL);
        assert_true(files_write_text(folder, ".gitignore", ignore_files[i][1], NULL));
        ignore_rules_add(read, ignore_files[i][0], ignore_files[i][1]);
    }
    g_autofree char *text = ignore_rules_to_text(read);
    g_autoptr(IgnoreRules) rules = ignore_rules_from_text(text);
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        assert_true(files_write_text(".", paths[i], "", NULL));
        if (ignore_rules_match(rules, paths[i], false) != git_succeeds("check-ignore", "-q", paths[i]))
            fail_msg("git does not agree on \"%s\"", paths[i]);
    }
}

static char *extend(char *owned_text, const char *lines, gint64 time)
{
    g_autofree char *text = owned_text;
    g_autoptr(IgnoreRules) rules = ignore_rules_new();
    ignore_rules_add(rules, "", lines);
    return ignore_history_extend(text, rules, time);
}

static void a_jails_rule_holds_only_for_younger_files(void **state)
{
    char *text = extend(g_strdup(""), "old\nlifted\n", 100);
    for (int time = 200; time < 400; time++) {
        g_autofree char *lines = g_strdup_printf("old\nnew\n%d\n", time);
        text = extend(text, lines, time);
    }
    g_autofree char *whole = extend(text, "old\nnew\n", IGNORE_HISTORY_NOW);
    IgnoreHistory *history = ignore_history_from_text(whole);
    assert_true(ignore_history_match(history, "old", false, 50));
    assert_false(ignore_history_match(history, "lifted", false, 50));
    assert_false(ignore_history_match(history, "new", false, 50));
    assert_true(ignore_history_match(history, "new", false, 150));
    assert_true(ignore_history_match(history, "new", false, IGNORE_HISTORY_NOW));
    ignore_history_free(history);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_folder_test(each_verdict_is_gits),
        cmocka_unit_test(a_jails_rule_holds_only_for_younger_files),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
