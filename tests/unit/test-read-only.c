/* [files] read-only. The scratch folder is the home folder. */
#include <stdlib.h>

#include "jaild/agents/shares.h"
#include "tests/unit/policy-files.h"

static int enter(void **state)
{
    if (policy_files_enter(state) != 0 || !g_setenv("HOME", *state, TRUE))
        return -1;
    for (const char *const *folder = WORDS("lib/in", "my data", "a;b", "app/.git/objects", ".ssh", ".codex",
                                           "shop/sub", "jailed", "agent-jail/x", ".cargo/registry");
         *folder; folder++)
        g_mkdir_with_parents(*folder, 0700);
    g_autofree char *jailed = realpath("jailed", NULL);
    g_autofree char *mark = shares_jailed_mark(jailed);
    return g_mkdir_with_parents(mark, 0700) | symlink("lib", "link") | symlink("../lib", "shop/link") |
           symlink("../lib", "jailed/link") | symlink(".ssh", "keys") | symlink("my data", ".azure");
}

static void expect_folders(const PolicySources *sources, const char *pattern)
{
    g_autoptr(Policy) policy = policy_files_load(sources);
    g_autoptr(GString) found = g_string_new(NULL);
    for (guint i = 0; i < policy->read_only->len; i++) {
        const ReadOnlyFolder *folder = policy->read_only->pdata[i];
        g_string_append_printf(found, "[%s %s]", folder->path + strlen(g_get_home_dir()),
                               folder->real + strlen(g_get_home_dir()));
    }
    assert_string_equal(found->str, pattern);
}

static void folders_add_up_and_a_projects_wait_for_trust(void **state)
{
    policy_files_write("user", "[files]\nread-only = ~/link; ~/lib/in/; \"~/my data\"; ~/a\\;b; ~/lib/in\n"
                               "[action deploy]\nrun = true\n");
    policy_files_write(PROJECT_FILE, "[files]\nread-only = ~/lib\n");
    expect_folders(&policy_files, "[/a;b /a;b][/lib/in /lib/in][/link /lib][/my data /my data]");
    policy_files_trust();
    expect_folders(&policy_files, "[/a;b /a;b][/lib /lib][/lib/in /lib/in][/link /lib][/my data /my data]");
    PolicySources action = policy_files;
    action.action = "deploy";
    expect_folders(&action, "");
    assert_int_equal(unlink(PROJECT_FILE), 0);
    policy_files_write("user", "[files]\nread-only = ~/.cargo/registry\n");
    expect_folders(&policy_files, "[/.cargo/registry /.cargo/registry]");
}

static void a_folder_that_must_not_be_shared_is_refused_with_the_cause(void **state)
{
    static const char *const cases[][2] = {
        {"~", "*your whole home folder*"},
        {"/", "*your whole home folder*"},
        {"/etc", "*a system folder*"},
        {"/proc/sys", "*a system folder"},
        {"~/keys", "*the credentials in */.ssh"},
        {"~/.codex", "*an agent's login"},
        {"~/agent-jail/x", "*agent-jail's own files*"},
        {"~/app/.git/objects", "*is a hidden one"},
        {"~/.azure", "*is a hidden one"},
        {"~/.cargo", "*a rule hides files in a folder of that name*"},
        {"~/shop/sub", "*it is in the worktree*"},
        {"~/shop/link", "*it is in the worktree*"},
        {"~/jailed/link", "*a jail could have made the link*"},
        {"~/missing", "user:2: cannot share */missing: it does not exist"},
        {"~/user", "*it is not a folder"},
        {"../lib", "user:2: \"../lib\" is a relative path*"},
        {"~/lib", "*it holds the worktree*"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text = g_strconcat("[files]\nread-only = ", cases[i][0], NULL);
        policy_files_write("user", text);
        PolicySources sources = policy_files;
        if (g_str_equal(cases[i][0], "~/lib"))
            sources.worktree = "lib/in";
        g_autoptr(GError) error = NULL;
        g_autoptr(Policy) policy = policy_load(&sources, &error);
        expect_match(policy ? text : error->message, cases[i][1]);
    }
}

int main(void)
{
    /* One folder for all, as GLib reads HOME only once. */
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(folders_add_up_and_a_projects_wait_for_trust),
        cmocka_unit_test(a_folder_that_must_not_be_shared_is_refused_with_the_cause),
    };
    return cmocka_run_group_tests(tests, enter, scratch_folder_leave);
}
