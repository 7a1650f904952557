#include "tests/unit/secret-fixture.h"

#include "common/files.h"

void fixture_write(const char *name, const char *text)
{
    assert_true(files_write(".", name, text, -1, 0700, NULL));
}

void fixture_assert_file(const char *name, const char *expected)
{
    g_autofree char *content = NULL;
    assert_string_equal(g_file_get_contents(name, &content, NULL, NULL) ? content : "", expected);
}

Secret *fixture_open(SecretRule rule, const char *const *variables, GError **error)
{
    g_autofree char *folder = g_get_current_dir();
    g_autofree char *home = g_strconcat(folder, "/", NULL);
    g_autofree char *worktree = g_strconcat(home, "shop", NULL);
    g_mkdir(worktree, 0700);
    g_mkdir("bin", 0700);

    const char *const *lists[] = {variables, VARIABLES("HOME=HOME/", "PATH=HOME/shop:HOME/bin")};
    g_autoptr(GPtrArray) environment = g_ptr_array_new_null_terminated(1, g_free, TRUE);
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        for (size_t j = 0; lists[i] && lists[i][j]; j++) {
            GString *entry = g_string_new(lists[i][j]);
            g_string_replace(entry, "HOME/", home, 0);
            g_ptr_array_add(environment, g_string_free(entry, FALSE));
        }
    rule.name = "staging";
    rule.origin = "config:7";
    return secret_open(&rule, (const char *const *)environment->pdata, worktree, error);
}

void fixture_assert_token(Secret *secret, const char *expected, bool then_reject)
{
    g_auto(SecretValue) value = {0};
    g_autoptr(GError) error = NULL;
    assert_non_null(secret);
    assert_string_equal(secret_fetch(secret, &value, &error) ? value.token : error->message, expected);
    if (then_reject)
        secret_note_rejected(secret, &value);
}

void fixture_assert_fails(SecretRule rule, const char *const *variables, const char *words)
{
    g_autoptr(GError) error = NULL;
    g_auto(SecretValue) value = {0};
    g_autoptr(Secret) secret = fixture_open(rule, variables, &error);
    if (secret && secret_fetch(secret, &value, &error))
        fail_msg("got a value, and no error about \"%s\"", words);
    else if (!strstr(error->message, words) || strstr(error->message, "hunter2"))
        fail_msg("expected \"%s\" and no value in: %s", words, error->message);
}
