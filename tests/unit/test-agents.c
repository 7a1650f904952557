#include "tests/unit/scratch-folder.h"

#include <stdlib.h>

#include "common/dirs.h"
#include "common/files.h"
#include "jaild/agents/endpoint.h"
#include "jaild/agents/gifts.h"
#include "jaild/agents/layer.h"
#include "jaild/agents/shares.h"
#include "jaild/policy/network.h"

static char *home;

static void shell(const char *script)
{
    char *argv[] = {"/bin/sh", "-ec", (char *)script, NULL};
    int status = -1;
    assert_true(g_spawn_sync(home, argv, NULL, G_SPAWN_DEFAULT, NULL, NULL, NULL, NULL, &status, NULL));
    assert_int_equal(status, 0);
}

/* GLib looks the home folder up only once, so the tests share one, and each empties it. */
static int make_home(void **state)
{
    int result = scratch_folder_enter(state);
    g_autofree char *top = realpath(*state, NULL);
    home = g_build_filename(top, "home", NULL);
    g_setenv("HOME", home, TRUE);
    static const char *const unset[] = {"XDG_STATE_HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME",
                                        "CLAUDE_CONFIG_DIR"};
    for (size_t i = 0; i < G_N_ELEMENTS(unset); i++)
        g_unsetenv(unset[i]);
    return result;
}

static int empty_home(void **state)
{
    layer_delete_tree(home);
    mkdir(home, 0700);
    shell("mkdir -p shop .claude/skills; echo secret >.claude/.credentials.json");
    return chdir(home);
}

/* Checks the sorted "PATH=FIRST LINE" of all that Claude Code is given in ~/shop, and the notice. */
static void assert_given(const char *expected, const char *notice)
{
    g_autoptr(AgentProfile) profile = agent_profile_load("claude", NULL);
    g_autoptr(Project) project = project_find("shop", NULL);
    g_autoptr(PathRules) rules = path_rules_new();
    g_autoptr(GPtrArray) notices = g_ptr_array_new_with_free_func(g_free);
    assert_true(path_rules_add(rules, PATH_RULE_HIDE, "/private", NULL));
    g_autofree char *name = gifts_gather(profile, project, rules, notices, NULL);
    g_autofree char *parent = shares_given_folder(project);
    g_autofree char *script = g_strdup_printf(
        "cd '%s/%s'; find . ! -type d -printf '%%P\\n' | LC_ALL=C sort | "
        "while read -r f; do test ! -L $f; printf '%%s ' \"$f=$(head -n1 $f)\"; done >~/given",
        parent, name);
    shell(script);
    g_autofree char *given = files_read_beneath(home, "given", 1 << 20);

    assert_string_equal(g_strchomp(given), expected);
    assert_int_equal(notices->len, notice != NULL);
    if (notice && !strstr(notices->pdata[0], notice))
        fail_msg("\"%s\" lacks \"%s\"", (char *)notices->pdata[0], notice);
}

static void instructions_are_given_and_settings_are_not(void **state)
{
    shell("cd .claude; echo mine >CLAUDE.md; echo secret >settings.json; mkdir -p skills/a/.git;"
          "echo skill >skills/a/SKILL.md; echo secret >skills/a/.git/config");
    assert_given(".claude/CLAUDE.md=mine .claude/skills/a/SKILL.md=skill", NULL);

    shell("mkdir moved; echo moved >moved/CLAUDE.md");
    g_autofree char *moved = g_build_filename(home, "moved", NULL);
    g_setenv("CLAUDE_CONFIG_DIR", moved, TRUE);
    assert_given(".claude/CLAUDE.md=moved", NULL);
    g_unsetenv("CLAUDE_CONFIG_DIR");
}

static void the_users_links_are_followed(void **state)
{
    shell("mkdir -p dotfiles/.git dotfiles/a; echo mine >dotfiles/AGENTS.md; echo skill >dotfiles/a/SKILL.md;"
          "ln -s AGENTS.md dotfiles/CLAUDE.md; ln -s ~/dotfiles/CLAUDE.md .claude/; ln -s ../../dotfiles/a "
          ".claude/skills/");
    assert_given(".claude/CLAUDE.md=mine .claude/skills/a/SKILL.md=skill", NULL);
}

static void nothing_hidden_is_given_under_any_name(void **state)
{
    static const char *const places[] = {".claude/.credentials.json",
                                         ".claude/settings.json",
                                         ".claude.json",
                                         ".codex/config.toml",
                                         ".ssh/config",
                                         ".config/gh/hosts.yml",
                                         ".npmrc",
                                         "shop/.env",
                                         "shop/private/notes",
                                         ".config/agent-jail/config",
                                         ".local/state/agent-jail/logins/claude",
                                         ".claude/skills/.env"};
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        g_autofree char *script = g_strdup_printf(
            "f=~/%s; mkdir -p ${f%%/*}; echo secret >$f; ln -sf $f .claude/CLAUDE.md", places[i]);
        shell(script);
        assert_given("", "may hold a credential");
    }
}

static void links_that_others_made_are_not_followed(void **state)
{
    shell("echo secret >diary; mkdir -p .claude/skills/cloned/.git; ln -s ~/diary "
          ".claude/skills/cloned/SKILL.md");
    assert_given("", "leads out of the repository");

    shell("rm -r .claude/skills/cloned; ln -s ~/diary shop/notes; ln -s ~/shop/notes .claude/CLAUDE.md");
    assert_given(".claude/CLAUDE.md=secret", NULL);
    g_autoptr(Project) project = project_find("shop", NULL);
    shares_free(shares_open(project, NULL));
    assert_given("", "a jail could have made the link");
}

static void gifts_are_bounded(void **state)
{
    static const char *const cases[][3] = {
        {"ln -s ~ home", "", "it leads to all of"},
        {"ln -s loop loop", "", "form a loop"},
        {"ln -s . self", "", "folders deep"},
        {"mkfifo pipe", "", "not a regular file"},
        {"truncate -s 17M large; echo a >small", ".claude/skills/small=a", "at most 16M"},
        {"seq 2100 | xargs mkdir", "", "in 2000 files"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *script =
            g_strconcat("cd .claude; rm -r skills; mkdir skills; cd skills; ", cases[i][0], NULL);
        shell(script);
        assert_given(cases[i][1], cases[i][2]);
    }
}

static Policy *policy_for(const char *agent, const char *variable, GError **error)
{
    g_autoptr(AgentProfile) profile = agent_profile_load(agent, NULL);
    assert_non_null(profile);
    g_autofree char *settings = endpoint_settings(profile, (const char *[]){variable, NULL}, error);
    return settings ? policy_load(&(PolicySources){"/missing", "/missing", home, home,
                                                   .profiles = (const char *[]){settings, NULL}},
                                  error)
                    : NULL;
}

static NetworkDecision decide(const Policy *policy, const char *method, const char *host, guint16 port,
                              const char *target)
{
    g_auto(NetworkVerdict) verdict =
        network_decide(policy, NULL, &(NetworkRequest){host, port, method, .target = target});
    return verdict.decision;
}

static void an_agent_reaches_its_model_and_not_the_account(void **state)
{
    static const struct {
        const char *agent, *method, *host, *allowed, *refused;
    } cases[] = {
        {"claude", "POST", "api.anthropic.com", "/v1/messages?beta=true", "/v1/files"},
        {"claude", "POST", "api.anthropic.com", "/v1/messages/count_tokens",
         "/api/oauth/claude_cli/create_api_key"},
        {"codex", "UPGRADE", "api.openai.com", "/v1/responses", "/v1/realtime"},
        {"codex", "POST", "api.openai.com", "/v1/responses/compact", "/v1/files"},
        {"codex", "GET", "chatgpt.com", "/backend-api/codex/models?client_version=1",
         "/backend-api/conversations"},
        {"codex", "POST", "chatgpt.com", "/backend-api/codex/responses", "/backend-api/wham/tasks"},
        {"gemini", "POST", "generativelanguage.googleapis.com",
         "/v1beta/models/m:streamGenerateContent?alt=sse", "/upload/v1beta/files"},
        {"opencode", "POST", "api.anthropic.com", "/v1/messages", "/v1/files"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Policy) policy = policy_for(cases[i].agent, NULL, NULL);
        assert_non_null(policy);
        assert_int_equal(decide(policy, cases[i].method, cases[i].host, 443, cases[i].allowed),
                         NETWORK_ALLOW);
        assert_int_equal(decide(policy, cases[i].method, cases[i].host, 443, cases[i].refused),
                         NETWORK_REFUSE);
    }
}

static void a_base_url_takes_the_keys_with_it(void **state)
{
    g_autoptr(Policy) policy =
        policy_for("claude", "ANTHROPIC_BASE_URL=https://LLM.example:8443/anthropic", NULL);
    assert_string_equal(g_environ_getenv(policy->environment, "ANTHROPIC_BASE_URL"),
                        "https://llm.example:8443/anthropic");
    assert_int_equal(decide(policy, "POST", "llm.example", 8443, "/anthropic/v1/messages"), NETWORK_ALLOW);
    assert_int_equal(decide(policy, "POST", "llm.example", 8443, "/admin"), NETWORK_REFUSE);
    assert_int_equal(policy->secrets->len, 3);
    for (guint i = 0; i < policy->secrets->len; i++) {
        const SecretRule *rule = policy->secrets->pdata[i];
        assert_int_equal(rule->source, SECRET_FROM_HOST_ENV);
        assert_int_equal(rule->hosts->len, 1);
        assert_string_equal(host_pattern_text(rule->hosts->pdata[0]), "llm.example:8443");
    }

    g_autoptr(Policy) usual = policy_for("claude", "ANTHROPIC_BASE_URL=https://api.anthropic.com/", NULL);
    assert_int_equal(usual->secrets->len, 4);
}

static void a_bad_base_url_is_refused_and_not_repeated(void **state)
{
    static const char *const urls[] = {"llm.example",
                                       "ftp://llm.example",
                                       "http://llm.example",
                                       "https://me:hunter22@llm.example",
                                       "https://llm.example/?key=hunter22",
                                       "https://llm.example/a;b",
                                       "https://llm.example/\n[env]",
                                       "https://"};
    for (size_t i = 0; i < G_N_ELEMENTS(urls); i++) {
        g_autofree char *variable = g_strconcat("OPENAI_BASE_URL=", urls[i], NULL);
        g_autoptr(GError) error = NULL;
        assert_null(policy_for("codex", variable, &error));
        assert_true(g_str_has_prefix(error->message, "OPENAI_BASE_URL "));
        assert_null(strstr(error->message, "hunter22"));
    }
}

static void a_replaced_installation_stays_while_a_jail_runs(void **state)
{
    assert_null(layer_find("claude"));
    shell("mkdir -p old/closed new outside; touch old/closed/file outside/file; ln -s ~/outside old/link;"
          "chmod 0 old/closed; chmod 400 outside/file");
    assert_true(layer_adopt("claude", "old", NULL));
    int jail = layer_hold(NULL);
    assert_true(layer_adopt("claude", "new", NULL));
    close(layer_hold(NULL));
    shell("cd .cache/agent-jail/agents; test -d claude.*/closed; test ! -e claude/closed");
    close(jail);
    close(layer_hold(NULL));
    shell("test $(stat -c %a outside/file) = 400; cd .cache/agent-jail/agents; test -d claude; test $(ls | "
          "wc -l) = 2");
}

#define home_test(test) cmocka_unit_test_setup(test, empty_home)

int main(void)
{
    const struct CMUnitTest tests[] = {
        home_test(instructions_are_given_and_settings_are_not),
        home_test(the_users_links_are_followed),
        home_test(nothing_hidden_is_given_under_any_name),
        home_test(links_that_others_made_are_not_followed),
        home_test(gifts_are_bounded),
        home_test(an_agent_reaches_its_model_and_not_the_account),
        home_test(a_base_url_takes_the_keys_with_it),
        home_test(a_bad_base_url_is_refused_and_not_repeated),
        home_test(a_replaced_installation_stays_while_a_jail_runs),
    };
    return cmocka_run_group_tests(tests, make_home, scratch_folder_leave);
}
