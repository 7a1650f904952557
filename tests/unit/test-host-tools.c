#include "tests/unit/unit.h"

#include "common/dirs.h"
#include "common/host-tools.h"

static void the_path_never_leads_into_the_worktree(void **state)
{
    const char *const given[] = {"PATH=/usr/share/doc:.::bin:/usr/lib/../share:/usr/lib", NULL};
    g_auto(GStrv) environment = host_tools_environment(given, "/usr/share");
    assert_string_equal(g_environ_getenv(environment, "PATH"), "/usr/lib:" HOST_TOOLS_PATH);
}

static void only_gits_connection_variables_stay(void **state)
{
    const char *const given[] = {"GIT_DIR=x", "GIT_TRACE_CURL=1", "GIT_SSH_COMMAND=y", "SSH_AUTH_SOCK=z",
                                 NULL};
    g_auto(GStrv) environment = host_tools_environment(given, NULL);
    g_autofree char *all = g_strjoinv(" ", environment);
    assert_string_equal(all, "GIT_SSH_COMMAND=y SSH_AUTH_SOCK=z PATH=" HOST_TOOLS_PATH);
}

static void a_folder_holds_only_whole_names(void **state)
{
    assert_string_equal(dirs_below("/a/b", "/a/b/c"), "c");
    assert_string_equal(dirs_below("/a/b", "/a/b"), "");
    assert_string_equal(dirs_below("/", "/a"), "a");
    assert_null(dirs_below("/a/b", "/a/bc"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_path_never_leads_into_the_worktree),
        cmocka_unit_test(only_gits_connection_variables_stay),
        cmocka_unit_test(a_folder_holds_only_whole_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
