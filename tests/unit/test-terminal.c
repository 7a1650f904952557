#include "tests/unit/unit.h"

#include "jailctl/detach-keys.h"
#include "jailctl/output-filter.h"

/* Whole, and a byte at a time. */
static void assert_filtered(const char *input, const char *expected)
{
    const size_t steps[] = {strlen(input), 1};
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
        g_autoptr(OutputFilter) filter = output_filter_new();
        g_autoptr(GString) out = g_string_new(NULL);
        for (size_t at = 0; at < strlen(input); at += steps[i])
            output_filter_feed(filter, input + at, steps[i], out);
        assert_string_equal(out->str, expected);
    }
}

static void ordinary_output_passes(void **state)
{
    static const char *const cases[] = {"é 日本 🙂\r\n\t\b\a",
                                        "\033[1;38;2;1;2;3mx\033[m\033[2J\033[6n",
                                        "\033(B\0337\033M",
                                        "\033]0;título\a",
                                        "\033]8;;https://example.org\033\\link\033]8;;\033\\",
                                        "\033]11;?\a"};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_filtered(cases[i], cases[i]);
}

static void the_clipboard_is_out_of_reach_however_it_is_spelled(void **state)
{
    assert_filtered("a\033]52;c;?\ab", "ab");
    assert_filtered("a\033]052;c;aGk=\033\\b", "ab");
    assert_filtered("a\033]5522;type=read\033\\b\033]1337;Copy=:aGk=\ac", "abc");
    assert_filtered("a\033Ptmux;\033\033]52;c;?\a\033\\b", "a\033\\b");
    assert_filtered("a\033]0;x\033]52;c;?\ab", "ab");
    assert_filtered("a\033\n]52;c;?\a", "a\n]52;c;?\a");
    assert_filtered("a\033%@b\033 Gc", "abc");
    assert_filtered("a\033(]52;c;?", "a52;c;?");
    assert_filtered("\xc2\x9d"
                    "52;c;?\x9d",
                    "\ufffd52;c;?\ufffd");
    assert_filtered("\033]0;\xc2\x9c\xc2\x9d"
                    "52;c;?\ab",
                    "b");
}

static void files_printers_and_title_reports_are_too(void **state)
{
    assert_filtered("a\033_Gt=f;L2V0Yw==\033\\b\033[5ic\033[21td", "abcd");
}

static void an_endless_string_is_dropped(void **state)
{
    g_autofree char *filler = g_strnfill(100000, 'x');
    g_autofree char *input = g_strconcat("\033]0;", filler, "\aend", NULL);
    assert_filtered(input, "end");
}

static void only_modes_left_on_are_undone(void **state)
{
    static const char input[] = "\033[?1049;1000h\033[?25l\033[?1000l\033[>1u";
    g_autoptr(OutputFilter) filter = output_filter_new();
    g_autoptr(GString) out = g_string_new(NULL);
    output_filter_feed(filter, input, strlen(input), out);
    output_filter_restore(filter, g_string_truncate(out, 0));
    assert_string_equal(out->str, "\033[<1u\033[?25h\033[?1049l");
}

static void detach_keys_are_found_and_other_keys_kept(void **state)
{
    static const struct {
        const char *first, *second, *passed;
        bool detaches;
    } cases[] = {
        {"ab\035", "d", "ab", true},   {"\033[93;5u", "d", "", true}, {"\035\035", "d", "\035d", false},
        {"\035", "x", "\035x", false}, {"\033", "d", "\033d", false},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        DetachKeys keys = {NULL};
        g_autoptr(GString) out = g_string_new(NULL);
        assert_false(detach_keys_feed(&keys, cases[i].first, strlen(cases[i].first), out));
        assert_int_equal(detach_keys_feed(&keys, cases[i].second, 1, out), cases[i].detaches);
        assert_string_equal(out->str, cases[i].passed);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ordinary_output_passes),
        cmocka_unit_test(the_clipboard_is_out_of_reach_however_it_is_spelled),
        cmocka_unit_test(files_printers_and_title_reports_are_too),
        cmocka_unit_test(an_endless_string_is_dropped),
        cmocka_unit_test(only_modes_left_on_are_undone),
        cmocka_unit_test(detach_keys_are_found_and_other_keys_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
