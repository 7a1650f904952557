#include "tests/unit/unit.h"

#include "jaild/git/plan.h"

/* A commit is named by its history: "ab" is a child of "a". */
static bool is_prefix(const char *ancestor, const char *descendant, gconstpointer data)
{
    return g_str_has_prefix(descendant, ancestor);
}

static void each_side_follows_only_what_the_other_alone_changed(void **state)
{
    static const struct {
        const char *base, *host, *guest;
        Step step;
    } cases[] = {
        {"a", "a", "a", STEP_AGREE},           {"a", "ab", "ab", STEP_AGREE},
        {"a", "a", "ab", STEP_MOVE_HOST},      {"ab", "ab", "ac", STEP_MOVE_HOST},
        {NULL, NULL, "a", STEP_MOVE_HOST},     {"a", "a", NULL, STEP_MOVE_HOST},
        {"a", "ab", "a", STEP_MOVE_GUEST},     {"a", NULL, "a", STEP_MOVE_GUEST},
        {"a", "ab", "abc", STEP_MOVE_HOST},    {"a", "abc", "ab", STEP_MOVE_GUEST},
        {"a", "ab", "ac", STEP_BOTH_CHANGED},  {"a", NULL, "ab", STEP_BOTH_CHANGED},
        {"ab", "a", "abc", STEP_BOTH_CHANGED}, {"ab", "abc", "a", STEP_BOTH_CHANGED},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        if (plan_step(cases[i].base, cases[i].host, cases[i].guest, is_prefix, NULL) != cases[i].step)
            fail_msg("case %zu", i);
    assert_int_equal(plan_step("a", "ab", "abc", NULL, NULL), STEP_BOTH_CHANGED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_side_follows_only_what_the_other_alone_changed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
