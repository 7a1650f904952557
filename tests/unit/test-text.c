#include "tests/unit/unit.h"

#include "common/text.h"

static void hidden_characters_are_spelled_out(void **state)
{
    static const char *const cases[][2] = {
        {"plain é 日本 🙂", "plain é 日本 🙂"},
        {"a\nb\tc\r", "a\\nb\\tc\\r"},
        {"\033[2J\177", "\\x1b[2J\\x7f"},
        {"\xc2\x9b", "\\u{009b}"},
        {"\xe2\x80\x8b", "\\u{200b}"},
        {"\xe2\x80\xa8", "\\u{2028}"},
        {"\xc2\xa0", "\\u{00a0}"},
        {"\xe3\x85\xa4", "\\u{3164}"},
        {"\xf3\xa0\x81\x81", "\\u{e0041}"},
        {"\xff\xe2\x80", "\\xff\\xe2\\x80"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *once = text_visible(cases[i][0]);
        g_autofree char *twice = text_visible(once);
        assert_string_equal(once, cases[i][1]);
        assert_string_equal(twice, once);
    }
}

static void lines_can_be_kept_and_text_cut(void **state)
{
    g_autofree char *lines = text_visible_lines("a\r\nb");
    g_autofree char *cut = text_visible_short("ééééé", 4);
    g_autofree char *whole = text_visible_short("éééé", 4);
    assert_string_equal(lines, "a\\r\nb");
    assert_string_equal(cut, "ééé…");
    assert_string_equal(whole, "éééé");
}

static void times_are_rfc_3339(void **state)
{
    g_autofree char *time = text_time(G_GINT64_CONSTANT(1700000000042999));
    assert_string_equal(time, "2023-11-14T22:13:20.042Z");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hidden_characters_are_spelled_out),
        cmocka_unit_test(lines_can_be_kept_and_text_cut),
        cmocka_unit_test(times_are_rfc_3339),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
