#include "tests/unit/unit.h"

#include "jaild/streams.h"

static void known_names_are_parsed(void **state)
{
    StreamName exit = stream_name_parse("exit/7/255");
    assert_int_equal(exit.kind, STREAM_EXIT);
    assert_int_equal(exit.numbers[0], 7);
    assert_int_equal(exit.numbers[1], 255);
    assert_int_equal(stream_name_parse("session/1/2").kind, STREAM_SESSION);
    assert_string_equal(stream_name_parse("git/push").untrusted_operation, "push");
    assert_int_equal(stream_name_parse("do").kind, STREAM_ACTIONS);
    assert_int_equal(stream_name_parse("do/deploy").kind, STREAM_ACTION);
    assert_string_equal(stream_name_parse("do/deploy").untrusted_operation, "deploy");
}

static void all_else_is_refused(void **state)
{
    static const char *const names[] = {"",
                                        "/",
                                        "approve/1",
                                        "ready/",
                                        "Ready",
                                        "exit/1",
                                        "exit/1/256",
                                        "exit/1/-1",
                                        "exit/1/ 1",
                                        "exit/1/1/1",
                                        "session/1/3",
                                        "session/4294967296/0",
                                        "wait/99999999999999999999",
                                        "git"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (stream_name_parse(names[i]).kind != STREAM_REFUSED)
            fail_msg("\"%s\" was accepted", names[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(known_names_are_parsed),
        cmocka_unit_test(all_else_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
