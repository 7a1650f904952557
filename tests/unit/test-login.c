/* What needs no provider. tests/e2e/test_login.py has the rest. */
#include "tests/unit/secret-fixture.h"

#include "jaild/secrets/oauth.h"

#define LOGIN(agent) ((SecretRule){.source = SECRET_FROM_LOGIN, .reference = (agent)})
#define FILE_NAME "agent-jail/logins/codex.json"

static void only_an_answer_to_this_attempt_counts(void **state)
{
    static const struct {
        const char *text;
        OauthReply reply;
        const char *result;
    } cases[] = {
        {" http://localhost:1/callback?code=a%2Fb&state=STATE#top\r", OAUTH_REPLY_CODE, "a/b"},
        {"/callback?state=STATE.note&code=c", OAUTH_REPLY_CODE, "c"},
        {"c#STATE", OAUTH_REPLY_CODE, "c"},
        {"c", OAUTH_REPLY_CODE, "c"},
        {"/callback?state=STATE&error=access_denied", OAUTH_REPLY_REFUSAL, "refused: access_denied"},
        {"/callback?state=STATE&error=x&error_description=no+%1B[2J", OAUTH_REPLY_REFUSAL, "no \\x1b[2J"},
        {"/callback?state=STAT&error=access_denied", OAUTH_REPLY_STRAY, "does not belong"},
        {"/callback?code=c", OAUTH_REPLY_STRAY, "does not belong"},
        {"/callback?code=%zz&state=STATE", OAUTH_REPLY_STRAY, "does not belong"},
        {"http://localhost/callback", OAUTH_REPLY_STRAY, "does not belong"},
        {"c#", OAUTH_REPLY_STRAY, "does not belong"},
        {"/callback?state=STATE", OAUTH_REPLY_STRAY, "holds no code"},
        {"/callback?state=STATE&code=a%0Ab", OAUTH_REPLY_STRAY, "holds no code"},
        {"two words", OAUTH_REPLY_STRAY, "holds no code"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *code = NULL;
        g_autoptr(GError) error = NULL;
        OauthReply reply = oauth_read_pasted(&(OauthAttempt){.state = "STATE"}, cases[i].text, &code, &error);
        if (reply != cases[i].reply ||
            (code ? strcmp(code, cases[i].result) != 0 : !strstr(error->message, cases[i].result)))
            fail_msg("%s gave %s", cases[i].text, code ? code : error->message);
    }
}

static void a_saved_login_gives_its_token_and_variables(void **state)
{
    g_autoptr(Tokens) tokens = tokens_new();
    tokens->access = g_strdup("access");
    tokens->refresh = g_strdup("refresh");
    json_object_set_string_member(tokens->variables, "JAIL_CODEX_PLAN", "pro");
    json_object_set_string_member(tokens->variables, "NOT_THE_PROVIDERS", "x");
    autofd int lock = tokens_lock("codex", NULL);
    assert_true(tokens_save("codex", tokens, NULL));

    g_autoptr(Secret) secret = fixture_open(LOGIN("codex"), NULL, NULL);
    fixture_assert_token(secret, "access", false);
    g_autofree char *told = g_strjoinv(" ", (char **)secret_guest_variables(secret));
    assert_string_equal(told, "JAIL_CODEX_PLAN=pro");

    assert_int_equal(unlink(FILE_NAME), 0);
    fixture_assert_token(secret, "nobody is logged in to codex; run `jailctl login codex` on the host",
                         false);
}

static void a_login_that_cannot_be_used_says_what_to_do(void **state)
{
    fixture_assert_fails(LOGIN("codex"), NULL, "run `jailctl login codex`");
    fixture_assert_fails(LOGIN("gemini"), NULL, "use an API key");
    fixture_assert_fails(LOGIN("../logins/codex"), NULL, "the agents are claude, codex, gemini, opencode");
    fixture_write(FILE_NAME, "{\"version\": 2}");
    fixture_assert_fails(LOGIN("codex"), NULL, "is from a newer agent-jail");
    const char *damaged[] = {
        "", "[]", "{\"access_token\": \"hunter2",
        "{\"version\": 1, \"access_token\": \"a\\nb\", \"refresh_token\": \"r\", \"variables\": {}}"};
    for (size_t i = 0; i < G_N_ELEMENTS(damaged); i++) {
        fixture_write(FILE_NAME, damaged[i]);
        fixture_assert_fails(LOGIN("codex"), NULL, "is damaged; run `jailctl login codex`");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_an_answer_to_this_attempt_counts),
        scratch_folder_test(a_saved_login_gives_its_token_and_variables),
        scratch_folder_test(a_login_that_cannot_be_used_says_what_to_do),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
