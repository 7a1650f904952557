/* A caller for the tests of secrets: the scratch folder is its home, with the worktree `shop` and `bin`
 * inside. */
#pragma once

#include "jaild/secrets/secret.h"
#include "tests/unit/scratch-folder.h"

/* Writes an executable file below the home folder. */
void fixture_write(const char *name, const char *text);

/* "" if the file does not exist. */
void fixture_assert_file(const char *name, const char *expected);

/* `variables` are NAME=VALUE up to a NULL, in which "HOME/" stands for the home folder. */
Secret *fixture_open(SecretRule rule, const char *const *variables, GError **error);
#define VARIABLES(...) ((const char *[]){__VA_ARGS__, NULL})

/* Fetches, and as asked notes a rejection of what came. */
void fixture_assert_token(Secret *secret, const char *expected, bool then_reject);

/* The error of opening, or else of fetching, holds `words` and not "hunter2". */
void fixture_assert_fails(SecretRule rule, const char *const *variables, const char *words);
