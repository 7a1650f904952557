/* How the layers of settings combine. test-policy-syntax.c covers how one file is read. */
#include "tests/unit/scratch-folder.h"

#include <string.h>
#include <sys/stat.h>

#include "common/dirs.h"
#include "jaild/policy/policy.h"
#include "jaild/policy/trust.h"

#define MIB (1ULL << 20)
#define FLAGS(...) ((const char *const[]){__VA_ARGS__, NULL})

static const PolicySources files = {
    .team_file = "team", .user_file = "user", .worktree = ".", .project = "/src/shop/.git"};

static void write_file(const char *path, const char *text)
{
    assert_true(g_file_set_contents(path, text, -1, NULL));
}

static Policy *load(const char *const *flags)
{
    PolicySources sources = files;
    sources.flags = flags;
    g_autoptr(GError) error = NULL;
    Policy *policy = policy_load(&sources, &error);
    if (!policy)
        fail_msg("%s", error->message);
    return policy;
}

static void expect_error(const char *const *flags, const char *pattern)
{
    PolicySources sources = files;
    sources.flags = flags;
    g_autoptr(GError) error = NULL;
    assert_null(policy_load(&sources, &error));
    if (!g_pattern_match_simple(pattern, error->message))
        fail_msg("%s", error->message);
}

static void trust_project(void)
{
    g_autoptr(PolicyReview) review = policy_review_project(&files, NULL);
    assert_true(trust_record(files.project, review->content, NULL));
}

static void defaults(void **state)
{
    g_autoptr(Policy) policy = load(NULL);
    guint64 host_memory = (guint64)sysconf(_SC_PHYS_PAGES) * (guint64)sysconf(_SC_PAGESIZE);
    assert_int_equal(policy->cpus, MIN(4, g_get_num_processors()));
    assert_int_equal(policy->memory_bytes / MIB, MIN(4096, host_memory / 2 / MIB));
    assert_int_equal(policy->disk_bytes, 20480 * MIB);
    assert_int_equal(policy->processes, 4096);
    assert_int_equal(policy->timeout_seconds, 0);
    assert_string_equal(policy->image, "debian");
    assert_int_equal(policy->accelerator, ACCELERATOR_AUTO);
    assert_int_equal(policy->gate_mode, GATE_MODE_ASK);
    assert_int_equal(policy->gate_timeout_seconds, 1800);
    assert_null(policy->environment[0]);
    assert_int_equal(path_rules_classify(policy->paths, ".env"), PATH_HIDDEN);
    assert_int_equal(policy->notices->len, 0);
}

static void later_values_win_and_lists_add_up(void **state)
{
    write_file("user",
               "[jail]\ncpus=8\nprocesses=900\ndisk=9G\ntimeout=1h\n[env]\nA=1\nB=2\n[files]\nhide=a\n");
    write_file(POLICY_PROJECT_FILE, "[jail]\ncpus=6\nprocesses=800\n[env]\nA=3\n[files]\nhide=b\n");
    trust_project();
    g_autoptr(Policy) policy = load(FLAGS("cpus=7", "timeout=0"));
    assert_int_equal(policy->cpus, 7);
    assert_int_equal(policy->processes, 800);
    assert_int_equal(policy->disk_bytes, 9216 * MIB);
    assert_int_equal(policy->timeout_seconds, 0);
    assert_true(g_strv_equal((const char *const *)policy->environment, FLAGS("B=2", "A=3")));
    assert_int_equal(path_rules_classify(policy->paths, "a"), PATH_HIDDEN);
    assert_int_equal(path_rules_classify(policy->paths, "b"), PATH_HIDDEN);
}

static void a_ceiling_lowers_defaults_and_raises_none(void **state)
{
    write_file("team", "[jail]\nprocesses=9000\ndisk=1G\ntimeout=2h\nmemory=900T\nimage=corp\n");
    g_autoptr(Policy) policy = load(NULL);
    assert_int_equal(policy->processes, 4096);
    assert_int_equal(policy->disk_bytes, 1024 * MIB);
    assert_int_equal(policy->timeout_seconds, 7200);
    assert_string_equal(policy->image, "corp");
    assert_int_equal(policy->notices->len, 0);
}

static void nothing_lifts_the_ceiling(void **state)
{
    write_file("team", "[jail]\ncpus=3\ntimeout=2h\n[gate]\nmode=deny\n[files]\nhide=vault\n");
    write_file("user", "[jail]\ncpus=8\n[files]\nshow=vault\n");
    write_file(POLICY_PROJECT_FILE, "[jail]\ntimeout=none\n[gate]\nmode=ask\n[files]\nshow=vault\n");
    trust_project();
    g_autoptr(Policy) policy = load(NULL);
    assert_int_equal(policy->cpus, 3);
    assert_int_equal(policy->timeout_seconds, 7200);
    assert_int_equal(policy->gate_mode, GATE_MODE_DENY);
    assert_int_equal(path_rules_classify(policy->paths, "vault/key"), PATH_HIDDEN);
    assert_int_equal(policy->notices->len, 3);
    assert_string_equal(policy->notices->pdata[0],
                        "user:2: cpus = 8 is capped at 3 by the team's policy (team:2)");
    expect_error(FLAGS("cpus=4"), "--cpus: 4 is beyond the team's limit of 3 (team:2)");
    expect_error(FLAGS("timeout=0"), "--timeout: none is beyond the team's limit of 2h (team:3)");
}

static void an_unreadable_team_file_is_an_error(void **state)
{
    assert_int_equal(symlink("gone", "team"), 0);
    expect_error(NULL, "cannot read team: *");
}

static void bad_flags(void **state)
{
    expect_error(FLAGS("cpus=0"), "--cpus: \"0\" is out of range: cpus must be at least 1");
    expect_error(FLAGS("cpus="), "--cpus: cpus has no value");
    expect_error(FLAGS("image=\xff"), "--image: \"\\xff\" is not a plain name*");
    expect_error(FLAGS("mode=ask"), "--mode: *unknown key*");
    expect_error(FLAGS("memory=900T"), "--memory: 900T of memory is more than this computer has (*)");
}

static void only_the_memory_in_force_must_fit(void **state)
{
    write_file("user", "[jail]\nmemory=900T\n");
    expect_error(NULL, "user:2: 900T of memory is more than this computer has (*)");
    g_autoptr(Policy) policy = load(FLAGS("memory=256M"));
    assert_int_equal(policy->memory_bytes, 256 * MIB);
}

static void a_project_tightens_freely(void **state)
{
    write_file(POLICY_PROJECT_FILE,
               "[jail]\ndisk=1G\ntimeout=1h\nimage=debian\n[gate]\nmode=deny\ntimeout=1m\n"
               "[files]\nhide=a\nprotect=b\nshow=\n");
    g_autoptr(Policy) policy = load(NULL);
    assert_int_equal(policy->disk_bytes, 1024 * MIB);
    assert_int_equal(policy->timeout_seconds, 3600);
    assert_int_equal(policy->gate_mode, GATE_MODE_DENY);
    assert_int_equal(policy->gate_timeout_seconds, 60);
    assert_int_equal(path_rules_classify(policy->paths, "a"), PATH_HIDDEN);
    assert_int_equal(path_rules_classify(policy->paths, "b"), PATH_PROTECTED);
    assert_int_equal(policy->notices->len, 0);
}

static void expect_widened(bool is_widened)
{
    g_autoptr(Policy) policy = load(NULL);
    assert_int_equal(policy->cpus, is_widened ? 9 : 2);
    assert_int_equal(policy->timeout_seconds, is_widened ? 0 : 3600);
    assert_string_equal(policy->image, is_widened ? "other" : "debian");
    assert_int_equal(policy->accelerator, is_widened ? ACCELERATOR_KVM : ACCELERATOR_AUTO);
    assert_int_equal(policy->gate_mode, is_widened ? GATE_MODE_ASK : GATE_MODE_DENY);
    assert_int_equal(policy->gate_timeout_seconds, is_widened ? 7200 : 1800);
    assert_int_equal(g_strv_length(policy->environment), is_widened);
    assert_int_equal(path_rules_classify(policy->paths, ".env"), is_widened ? PATH_ORDINARY : PATH_HIDDEN);
    assert_int_equal(policy->processes, 100);
    assert_int_equal(policy->notices->len, !is_widened);
    if (!is_widened)
        assert_non_null(
            strstr(policy->notices->pdata[0],
                   "left out: [jail] cpus, [jail] timeout, [jail] image, [jail] accelerator, [gate] "
                   "mode, [gate] timeout, [env] A, [files] show; run `jailctl trust`"));
}

#define WIDE                                                                      \
    "[jail]\ncpus=9\ntimeout=none\nimage=other\naccelerator=kvm\nprocesses=100\n" \
    "[gate]\nmode=ask\ntimeout=2h\n[env]\nA=1\n[files]\nshow=.env\n"

static void widening_needs_trust_in_that_content_and_project(void **state)
{
    write_file("user", "[jail]\ncpus=2\ntimeout=1h\n[gate]\nmode=deny\n");
    write_file(POLICY_PROJECT_FILE, WIDE);
    g_autoptr(GBytes) content = g_bytes_new_static(WIDE, strlen(WIDE));
    assert_true(trust_record("/src/other/.git", content, NULL));
    expect_widened(false);
    trust_project();
    expect_widened(true);
    write_file(POLICY_PROJECT_FILE, WIDE "\n");
    expect_widened(false);
    write_file(POLICY_PROJECT_FILE, WIDE);
    expect_widened(true);
}

static void a_record_of_another_version_is_no_trust(void **state)
{
    g_autoptr(GBytes) content = g_bytes_new_static("x", 1);
    assert_true(trust_record("/p", content, NULL));
    g_autofree char *project_hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, "/p", -1);
    g_autofree char *content_hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, "x", -1);
    g_autofree char *record = dirs_state("trust", project_hash, content_hash, NULL);
    write_file(record, "agent-jail-trust 2\nproject /p\n\nx");
    assert_false(trust_has("/p", content));
    write_file(record, "agent-jail-trust 1\nproject /p\n\nx");
    assert_true(trust_has("/p", content));
}

static void a_project_file_must_be_regular(void **state)
{
    write_file("secret", "hunter2\n");
    assert_int_equal(symlink("secret", POLICY_PROJECT_FILE), 0);
    expect_error(NULL, "./.agent-jail.conf is a symbolic link; replace it with a regular file");
    unlink(POLICY_PROJECT_FILE);
    assert_int_equal(mkfifo(POLICY_PROJECT_FILE, 0600), 0);
    expect_error(NULL, "./.agent-jail.conf is not a regular file");
}

static void the_users_file_may_be_a_link(void **state)
{
    write_file("dotfiles", "[jail]\ncpus=5\n");
    assert_int_equal(symlink("dotfiles", "user"), 0);
    g_autoptr(Policy) policy = load(NULL);
    assert_int_equal(policy->cpus, 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_folder_test(defaults),
        scratch_folder_test(later_values_win_and_lists_add_up),
        scratch_folder_test(a_ceiling_lowers_defaults_and_raises_none),
        scratch_folder_test(nothing_lifts_the_ceiling),
        scratch_folder_test(an_unreadable_team_file_is_an_error),
        scratch_folder_test(bad_flags),
        scratch_folder_test(only_the_memory_in_force_must_fit),
        scratch_folder_test(a_project_tightens_freely),
        scratch_folder_test(widening_needs_trust_in_that_content_and_project),
        scratch_folder_test(a_record_of_another_version_is_no_trust),
        scratch_folder_test(a_project_file_must_be_regular),
        scratch_folder_test(the_users_file_may_be_a_link),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
