/* Settings files in a scratch folder: "team", "agent", "user", and a worktree "shop". */
#pragma once

#include "jaild/policy/policy.h"
#include "tests/unit/scratch-folder.h"

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define PROJECT_FILE "shop/" POLICY_PROJECT_FILE

extern const PolicySources policy_files;

int policy_files_enter(void **state);
#define policy_files_test(test) \
    cmocka_unit_test_setup_teardown(test, policy_files_enter, scratch_folder_leave)

void policy_files_write(const char *path, const char *text);

/* Each fails the test if its step fails. */
Policy *policy_files_load(const PolicySources *sources);
Policy *policy_files_load_user(const char *text);
void policy_files_trust(void);

/* `pattern` has * for any text. */
void expect_match(const char *text, const char *pattern);
