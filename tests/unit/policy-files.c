#include "tests/unit/policy-files.h"

#include <sys/stat.h>

#include "jaild/policy/trust.h"

static const char *const profiles[] = {"agent", NULL};

const PolicySources policy_files = {.team_file = "team",
                                    .user_file = "user",
                                    .worktree = "shop",
                                    .project = "/src/shop/.git",
                                    .profiles = profiles};

int policy_files_enter(void **state)
{
    if (scratch_folder_enter(state) != 0 || !g_setenv("XDG_CONFIG_HOME", *state, TRUE) ||
        !g_setenv("XDG_CACHE_HOME", *state, TRUE))
        return -1;
    return mkdir("shop", 0700);
}

void policy_files_write(const char *path, const char *text)
{
    assert_true(g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, NULL));
}

Policy *policy_files_load(const PolicySources *sources)
{
    g_autoptr(GError) error = NULL;
    Policy *policy = policy_load(sources, &error);
    if (!policy)
        fail_msg("%s", error->message);
    return policy;
}

Policy *policy_files_load_user(const char *text)
{
    policy_files_write("user", text);
    return policy_files_load(&policy_files);
}

void policy_files_trust(void)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(PolicyReview) review = policy_review_project(&policy_files, &error);
    if (!review || !trust_record(policy_files.project, review->content, &error))
        fail_msg("%s", error->message);
}

void expect_match(const char *text, const char *pattern)
{
    if (!text || !g_pattern_match_simple(pattern, text))
        fail_msg("expected %s\n but got %s", pattern, text ? text : "nothing");
}
