#include "tests/unit/secret-fixture.h"

#include "jaild/secrets/throttle.h"
#include "jaild/secrets/value.h"

#define COMMAND(text) ((SecretRule){.source = SECRET_FROM_COMMAND, .reference = (text)})
#define HOST_ENV ((SecretRule){.source = SECRET_FROM_HOST_ENV, .reference = "TOKEN"})
#define COUNTING "printf x >>runs; echo key-$(wc -c <runs)"

static void the_guest_gets_a_random_placeholder(void **state)
{
    SecretRule rule = HOST_ENV;
    rule.prefix = "sk-ant-";
    rule.variables = (char *[]){"ONE", "TWO", NULL};
    g_autoptr(Secret) secret = fixture_open(rule, VARIABLES("TOKEN=hunter2\n"), NULL);
    g_autoptr(Secret) other = fixture_open(rule, VARIABLES("TOKEN=hunter2"), NULL);
    const char *placeholder = secret_placeholder(secret);
    assert_true(g_regex_match_simple("^sk-ant-jail_placeholder_[A-Z2-7]{26}$", placeholder, 0, 0));
    assert_string_not_equal(placeholder, secret_placeholder(other));

    g_autofree char *told = g_strjoinv(" ", (char **)secret_guest_variables(secret));
    g_autofree char *expected = g_strdup_printf("ONE=%s TWO=%s", placeholder, placeholder);
    assert_string_equal(told, expected);
    assert_string_equal(secret_identity(secret), "secret staging, from $TOKEN");
    fixture_assert_token(secret, "hunter2", true);
    fixture_assert_token(secret, "hunter2", false);
}

static void a_source_that_plainly_has_nothing_fails_at_once(void **state)
{
    assert_null(fixture_open(HOST_ENV, NULL, NULL));
    fixture_assert_fails(HOST_ENV, VARIABLES("TOKEN="), "needs the variable TOKEN, which is not set");
    fixture_assert_fails(HOST_ENV, VARIABLES("TOKEN=hunter2\r\nX-Evil: 1"), "holds a line break");
    fixture_assert_fails((SecretRule){.source = SECRET_FROM_KEYRING}, NULL, "there is no session bus");
}

static void a_command_runs_once_at_home_and_its_first_line_counts(void **state)
{
    g_autoptr(Secret) secret = fixture_open(
        COMMAND("printf x >>runs; printf '%s\\r\\nurl: here\\n' \"$WORD\""), VARIABLES("WORD=a b"), NULL);
    fixture_assert_file("runs", "");
    assert_int_equal(chdir("shop"), 0);
    fixture_assert_token(secret, "a b", false);
    fixture_assert_token(secret, "a b", false);
    fixture_assert_file("../runs", "x");
}

static void a_bad_command_is_named_and_not_quoted(void **state)
{
    static const struct {
        char *command, *words;
    } cases[] = {
        {"echo hunter2; echo hunter2 >&2; exit 3", "secret staging (config:7) ended with status 3"},
        {"no-such-program hunter2", "status 127 (program not found)"},
        {"echo; echo hunter2", "is empty"},
        {"printf 'hunter2\\0x'", "control character"},
        {"printf hunter2%016378d 0", "longer than the limit of 16384 bytes"},
        {"yes hunter2", "passed the limit of 65536 bytes"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        fixture_assert_fails(COMMAND(cases[i].command), NULL, cases[i].words);
}

static void nothing_in_the_worktree_is_run(void **state)
{
    fixture_write("shop/get-key", "#!/bin/sh\necho ran >~/ran; echo key\n");
    fixture_assert_fails(COMMAND("get-key"), NULL, "program not found");
    assert_int_equal(symlink("../shop/get-key", "bin/linked"), 0);
    assert_int_equal(symlink("shop", "alias"), 0);
    assert_int_equal(symlink("../shop/dist/not-built", "bin/dangling"), 0);
    assert_int_equal(symlink("/bin/sh", "shop/out") | symlink("../shop/out", "bin/through"), 0);
    char *commands[] = {"~/shop/get-key",
                        "shop/get-key now",
                        "linked",
                        "alias/get-key",
                        "alias/not/yet",
                        "$HOME/shop/get-key",
                        "\"${HOME}/shop/get-key\"",
                        "A=1 B='2 3' linked",
                        "dangling",
                        "through"};
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        fixture_assert_fails(COMMAND(commands[i]), NULL, "is a program in the worktree");
    fixture_assert_fails(COMMAND("sh get-key"), VARIABLES("HOME=HOME/shop"), "in or from the worktree");
    g_autoptr(Secret) later = fixture_open(COMMAND("linked-later"), NULL, NULL);
    assert_int_equal(symlink("../shop/get-key", "bin/linked-later"), 0);
    g_auto(SecretValue) value = {0};
    assert_false(secret_fetch(later, &value, NULL));
    fixture_assert_file("ran", "");

    g_autoptr(Secret) secret =
        fixture_open(COMMAND("echo ${PYTHONPATH-no} ${NODE_OPTIONS-no} ${LINKED-no} ${BESIDE##*/}"),
                     VARIABLES("PYTHONPATH=/usr/lib:HOME/shop/src", "NODE_OPTIONS=--require=HOME/shop/x.js",
                               "LINKED=HOME/alias/new", "BESIDE=HOME/shopping"),
                     NULL);
    fixture_assert_token(secret, "no no no shopping", false);
}

static void rejections_rerun_a_command_only_a_few_times(void **state)
{
    g_autoptr(Secret) secret = fixture_open(COMMAND(COUNTING), NULL, NULL);
    fixture_assert_token(secret, "key-1", true);
    fixture_assert_token(secret, "key-2", false);
    secret_note_rejected(secret, &(SecretValue){.token = "key-1"});
    fixture_assert_token(secret, "key-2", true);
    fixture_assert_token(secret, "key-3", true);
    for (int i = 0; i < 100; i++)
        fixture_assert_token(secret, "key-4", true);
}

static void a_failure_is_tried_again_but_only_a_few_times(void **state)
{
    static const char *const failure =
        "the command of secret staging (config:7) ended with status 1; run it on the host to see why";
    g_autoptr(Secret) mended = fixture_open(COMMAND("cat key"), NULL, NULL);
    fixture_assert_token(mended, failure, false);
    fixture_write("key", "now");
    fixture_assert_token(mended, "now", false);

    g_autoptr(Secret) broken = fixture_open(COMMAND("printf x >>runs; false"), NULL, NULL);
    for (int i = 0; i < 100; i++)
        fixture_assert_token(broken, failure, false);
    fixture_assert_file("runs", "xxxx");
}

static void the_throttle_gives_four_turns_a_minute(void **state)
{
    Throttle throttle = {0};
    int turns[3] = {0};
    for (gint64 second = 0; second < 180; second++)
        turns[second / 60] += throttle_take(&throttle, (1000 + second) * G_TIME_SPAN_SECOND);
    assert_memory_equal(turns, ((int[]){6, 4, 4}), sizeof turns);
}

static void renewal_comes_before_the_expiry(void **state)
{
    assert_int_equal(value_renewal_time(0, G_TIME_SPAN_HOUR), 55 * G_TIME_SPAN_MINUTE);
    assert_int_equal(value_renewal_time(0, G_TIME_SPAN_MINUTE), 45 * G_TIME_SPAN_SECOND);
}

static gpointer fetch_token(gpointer secret)
{
    g_auto(SecretValue) value = {0};
    return secret_fetch(secret, &value, NULL) ? g_steal_pointer(&value.token) : g_strdup("failed");
}

static void callers_that_come_at_once_share_one_run(void **state)
{
    g_autoptr(Secret) secret = fixture_open(COMMAND("sleep 0.2; " COUNTING), NULL, NULL);
    GThread *threads[8];
    for (size_t i = 0; i < G_N_ELEMENTS(threads); i++)
        threads[i] = g_thread_new("fetch", fetch_token, secret);
    for (size_t i = 0; i < G_N_ELEMENTS(threads); i++) {
        g_autofree char *token = g_thread_join(threads[i]);
        assert_string_equal(token, "key-1");
    }
}

static void cancelling_ends_a_command_that_hangs(void **state)
{
    g_autoptr(Secret) secret = fixture_open(COMMAND("touch started; sleep 60; echo late"), NULL, NULL);
    GThread *thread = g_thread_new("fetch", fetch_token, secret);
    for (int i = 0; i < 3000 && access("started", F_OK) != 0; i++)
        g_usleep(10 * G_TIME_SPAN_MILLISECOND);
    assert_int_equal(access("started", F_OK), 0);
    secret_cancel(secret);
    g_autofree char *token = g_thread_join(thread);
    assert_string_equal(token, "failed");
    fixture_assert_token(secret, "cannot run the command of secret staging (config:7): it was cancelled",
                         false);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_folder_test(the_guest_gets_a_random_placeholder),
        scratch_folder_test(a_source_that_plainly_has_nothing_fails_at_once),
        scratch_folder_test(a_command_runs_once_at_home_and_its_first_line_counts),
        scratch_folder_test(a_bad_command_is_named_and_not_quoted),
        scratch_folder_test(nothing_in_the_worktree_is_run),
        scratch_folder_test(rejections_rerun_a_command_only_a_few_times),
        scratch_folder_test(a_failure_is_tried_again_but_only_a_few_times),
        cmocka_unit_test(the_throttle_gives_four_turns_a_minute),
        cmocka_unit_test(renewal_comes_before_the_expiry),
        scratch_folder_test(callers_that_come_at_once_share_one_run),
        scratch_folder_test(cancelling_ends_a_command_that_hangs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
