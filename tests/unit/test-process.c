#include "tests/unit/unit.h"

#include "jaild/sandbox/process.h"

static ProcessResult *run_script(const char *script, const Sandbox *sandbox, ProcessBounds bounds,
                                 GError **error)
{
    const char *argv[] = {"/bin/sh", "-c", script, NULL};
    return process_run(&(ProcessSpec){argv, .sandbox = sandbox}, &bounds, error);
}

static void output_errors_and_status_come_back(void **state)
{
    g_autoptr(ProcessResult) result = run_script("echo ${HOME-none}; echo oops >&2; exit 3", NULL,
                                                 (ProcessBounds){.timeout_seconds = 60, 100}, NULL);
    assert_string_equal(result->output->str, "none\n");
    assert_string_equal(result->errors->str, "oops\n");
    assert_int_equal(result->status, 3);
}

static void a_process_past_a_bound_is_ended(void **state)
{
    g_autoptr(GError) flooded = NULL;
    g_autoptr(GError) slow = NULL;
    assert_null(run_script("yes", NULL, (ProcessBounds){.timeout_seconds = 60, 100}, &flooded));
    assert_null(run_script("sleep infinity", NULL, (ProcessBounds){.timeout_seconds = 1, 100}, &slow));
    assert_string_equal(flooded->message, "its output passed the limit of 100 bytes");
    assert_string_equal(slow->message, "it did not finish within 1 seconds");
}

static void a_sandbox_has_no_home_no_writable_system_and_no_new_namespace(void **state)
{
    g_autoptr(Sandbox) sandbox = sandbox_new(NULL);
    g_autoptr(ProcessResult) result = run_script("ls -d /home /root /run /var; test -w /usr && echo "
                                                 "writable; unshare --user echo escaped; echo $$; id -u",
                                                 sandbox, (ProcessBounds){.timeout_seconds = 60, 100}, NULL);
    assert_string_equal(result->output->str, "1\n1000\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(output_errors_and_status_come_back),
        cmocka_unit_test(a_process_past_a_bound_is_ended),
        cmocka_unit_test(a_sandbox_has_no_home_no_writable_system_and_no_new_namespace),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
