#include "tests/unit/unit.h"

#include "tests/unit/api-requests.h"

#define JSON "\nContent-Type: application/json\n\n"
#define REPO "api.github.com/repos/acme/shop"
#define CORE "k.test/api/v1/namespaces/shop"
#define APPS "k.test/apis/apps/v1/namespaces/shop"
#define PART(name, value) "--b\r\nContent-Disposition: form-data; name=\"" name "\"\r\n\r\n" value "\r\n"

static void github(void **state)
{
    CHECK_OPERATIONS(
        NULL, {"GET " REPO "/contents/a%2Fb?ref=main", EFFECT_READ},
        {"PUT " REPO "/pulls/12/merge", EFFECT_CHANGE, "Merge pull request 12 in acme/shop"},
        {"PUT " REPO "/pulls/12/%6Derge/", EFFECT_CHANGE, "Merge pull request 12 in acme/shop"},
        {"POST " REPO "/issues/3/comments" JSON "{\"body\":\"hi\\u202e\"}", EFFECT_CHANGE,
         "Comment on acme/shop#3: hi\\u{202e}", "acme/shop#"},
        {"POST " REPO "/issues/..%2Fmerges%3F/comments" JSON "{}", EFFECT_CHANGE},
        {"PATCH " REPO "/git/refs/heads/main" JSON "{\"sha\":\"abc\",\"force\":true}", EFFECT_CHANGE,
         "Move heads/main in acme/shop to abc (force: true)"},
        {"PUT " REPO "/contents/a/b.c" JSON "{}", EFFECT_CHANGE, "Commit a/b.c to acme/shop"},
        {"DELETE " REPO "/git/refs/heads/me/x", EFFECT_DELETE, "Delete heads/me/x in acme/shop"},
        {"DELETE " REPO, EFFECT_DELETE, "Delete repository acme/shop"},
        {"POST uploads.github.com/repos/acme/shop/releases/5/assets?name=a.zip\n\nx", EFFECT_CHANGE,
         "Upload a.zip to release 5 in acme/shop", "acme/shop/releases/5/"},
        {"POST " REPO "/hooks" JSON "{}", EFFECT_CHANGE, "Send POST to " REPO "/hooks"},
        {"GET " REPO "/secret-scanning/alerts?state=open", EFFECT_REVEAL},
        {"GET api.github.com/orgs/acme/secret-scanning/alerts", EFFECT_REVEAL},
        {"GET " REPO "/contents/secret-scanning/alerts", EFFECT_READ},
        {"POST api.github.com/markdown" JSON "{}", EFFECT_READ},
        {"POST api.github.com/app/installations/1/access_tokens", EFFECT_FORBIDDEN},
        {"POST " REPO "/actions/runners/registration-token", EFFECT_FORBIDDEN},
        {"POST api.github.com/orgs/a/actions/x/../Runners%252Fregistration-token;v", EFFECT_FORBIDDEN});
    CHECK_OPERATIONS("github", {"PUT git.corp.test/api/v3/repos/acme/shop/pulls/12/merge", EFFECT_CHANGE,
                                "Merge pull request 12 in acme/shop"});
}

static void kubernetes(void **state)
{
    CHECK_OPERATIONS(
        "kubernetes", {"GET k.test/version", EFFECT_READ}, {"GET k.test/apis/apps/v1", EFFECT_READ},
        {"GET " CORE "/pods/secrets/log?follow=true", EFFECT_READ},
        {"GET k.test/api/v1/namespaces/secrets", EFFECT_READ},
        {"POST k.test/apis/authorization.k8s.io/v1/selfsubjectaccessreviews" JSON "{}", EFFECT_READ},
        {"GET " CORE "/secrets/db", EFFECT_REVEAL, "Read Kubernetes secret shop/db"},
        {"GET k.test/api/v1/secrets?watch=1", EFFECT_REVEAL, "Read every Kubernetes secret"},
        {"GET k.test/api/v1/watch/namespaces/shop/secrets", EFFECT_REVEAL},
        {"GET " CORE "%2Fsecrets%2Fdb", EFFECT_REVEAL}, {"GET " CORE "//Secret%73/db/", EFFECT_REVEAL},
        {"GET k.test/k8s/clusters/c-1/api/v1/secrets", EFFECT_REVEAL},
        {"GET k.test/other/api/v1/secrets", EFFECT_REVEAL}, {"GET " CORE "/pods/../secrets", EFFECT_CHANGE},
        {"GET " CORE "/pods/web/exec?command=rm&command=-r&command=%2F\nUpgrade: websocket", EFFECT_CHANGE,
         "Run `rm -r /` in Kubernetes pod shop/web"},
        {"GET " CORE "/services/web/proxy/admin", EFFECT_CHANGE},
        {"GET k.test/api/v1/proxy/nodes/n", EFFECT_CHANGE},
        {"GET " CORE "/pods\nUpgrade: SPDY/3.1", EFFECT_CHANGE},
        {"POST " CORE "/serviceaccounts/ci/token?dryRun=All" JSON "{}", EFFECT_FORBIDDEN},
        {"POST " APPS "/deployments" JSON "{\"metadata\":{\"name\":\"web\"}}", EFFECT_CHANGE,
         "Create Kubernetes deployment shop/web", "shop/"},
        {"PATCH " APPS "/deployments/web" JSON "{}", EFFECT_CHANGE, "Change Kubernetes deployment shop/web",
         "shop/"},
        {"POST k.test/apis/rbac.authorization.k8s.io/v1/namespaces/shop/rolebindings" JSON "{}",
         EFFECT_CHANGE},
        {"PATCH " APPS "/deployments/web?dryRun=All" JSON "{}", EFFECT_READ},
        {"PATCH " APPS "/deployments/web?dryrun=All" JSON "{}", EFFECT_CHANGE, NULL, "shop/"},
        {"PATCH " APPS "/deployments/web?a=;dryRun=All" JSON "{}", EFFECT_CHANGE, NULL, "shop/"},
        {"PATCH " CORE "/secrets/db?dryRun=All" JSON "{}", EFFECT_CHANGE},
        {"POST " CORE "/services/web/proxy?dryRun=All" JSON "{}", EFFECT_CHANGE},
        {"DELETE " APPS "/deployments/web?dryRun=All" JSON "{}", EFFECT_DELETE,
         "Delete Kubernetes deployment shop/web"},
        {"DELETE " CORE, EFFECT_DELETE, "Delete Kubernetes namespace shop"},
        {"POST " CORE "/pods/web/eviction" JSON "{}", EFFECT_DELETE},
        {"DELETE " CORE "/pods?labelSelector=app%3Dweb", EFFECT_DELETE,
         "Delete all Kubernetes pods in namespace shop that match app=web"});
}

static void a_name_is_read_from_protobuf(void **state)
{
    static const char bytes[] = "k8s\0\n\4\n\2v1\22\13\n\11\n\3web\22\0\70\0\32\0";
    g_autoptr(Head) head = request_from_text(
        "POST " CORE "/configmaps\nContent-Type: application/vnd.kubernetes.protobuf\n\n", NULL);
    for (size_t size = 0; size < sizeof bytes; size++) {
        g_autoptr(GBytes) body = g_bytes_new(bytes, size);
        g_autoptr(Operation) operation =
            operation_classify(shipped_rules(), &(ApiRequest){"k.test", 443, NULL, head, body});
        assert_string_equal(operation->summary, size < sizeof bytes - 3
                                                    ? "Create Kubernetes configmap shop/(unknown)"
                                                    : "Create Kubernetes configmap shop/web");
    }
}

static void the_shape_of_kubernetes_only_makes_things_graver(void **state)
{
    CHECK_OPERATIONS(
        NULL, {"GET " CORE "/secrets/db", EFFECT_REVEAL, "Read Kubernetes secret shop/db"},
        {"GET " CORE "/pods", EFFECT_READ},
        {"DELETE " APPS "/deployments/web", EFFECT_DELETE, "Delete Kubernetes deployment shop/web"},
        {"POST " CORE "/serviceaccounts/ci/token", EFFECT_FORBIDDEN},
        {"POST " CORE "/pods?dryRun=All" JSON "{}", EFFECT_CHANGE},
        {"POST k.test/api/v1/orders", EFFECT_CHANGE, "Send POST to k.test/api/v1/orders"},
        {"GET api-1.eu-west-1.elb.amazonaws.com/api/v1/secrets", EFFECT_REVEAL},
        {"POST api-1.elb.eu-west-1.amazonaws.com/api/v1/namespaces/a/serviceaccounts/b/token",
         EFFECT_FORBIDDEN},
        {"GET b.s3.amazonaws.com/api/v1/secrets\nAuthorization: AWS4-HMAC-SHA256 x", EFFECT_READ},
        {"GET ab12.gr7.eu-west-1.eks.amazonaws.com/api/v1/secrets", EFFECT_REVEAL});
}

static void registries(void **state)
{
    CHECK_OPERATIONS(
        "npm", {"GET r.test/@acme%2fshop", EFFECT_READ},
        {"POST r.test/-/npm/v1/security/advisories/bulk\nContent-Encoding: gzip\n\nx", EFFECT_READ},
        {"PUT r.test/shop" JSON "{\"versions\":{\"1.4.0\":{}},\"_attachments\":{\"shop-1.4.0.tgz\":{}}}",
         EFFECT_CHANGE, "Publish shop@1.4.0"},
        {"PUT r.test/npm/@acme%2fshop" JSON "{\"versions\":{\"1.4.0\":{}},\"_attachments\":{\"a\":{}}}",
         EFFECT_CHANGE, "Publish @acme/shop@1.4.0"},
        {"PUT r.test/shop/-rev/3" JSON "{\"versions\":{\"1.0.0\":{}}}", EFFECT_DELETE,
         "Unpublish every version of shop but 1.0.0"},
        {"PUT r.test/shop/-rev/3" JSON "{\"versions\":{},\"maintainers\":[{\"name\":\"a\"}]}", EFFECT_DELETE},
        {"PUT r.test/shop/-rev/3" JSON "{\"maintainers\":[{\"name\":\"a\"}]}", EFFECT_CHANGE,
         "Make a the owners of shop"},
        {"DELETE r.test/shop/-rev/3", EFFECT_DELETE, "Unpublish every version of shop"},
        {"POST r.test/-/npm/v1/tokens" JSON "{}", EFFECT_FORBIDDEN},
        {"PUT r.test/-/user/org.couchdb.user:me" JSON "{}", EFFECT_FORBIDDEN});
    CHECK_OPERATIONS(NULL,
                     {"POST upload.pypi.org/legacy/\nContent-Type: multipart/form-data; boundary=b\n\n" PART(
                          "name", "shop") PART("version", "1.4.0") PART(":action", "file_upload")
                          PART("content\"; filename=\"shop-1.4.0.tar.gz", "bytes") "--b--\r\n",
                      EFFECT_CHANGE, "Publish shop@1.4.0"},
                     {"POST upload.pypi.org/legacy/\nContent-Type: multipart/form-data; boundary=b\n\n" PART(
                          ":action", "remove_pkg") "--b--",
                      EFFECT_DELETE},
                     {"POST pypi.org/_/oidc/mint-token", EFFECT_FORBIDDEN});
}

static void models(void **state)
{
    static const char *const calls[] = {
        "POST api.anthropic.com/v1/messages?beta=true" JSON "{}",
        "POST api.anthropic.com/v1/messages/count_tokens" JSON "{}",
        "POST api.openai.com/v1/responses" JSON "{}",
        "POST api.openai.com/v1/chat/completions" JSON "{}",
        "GET api.openai.com/v1/responses\nUpgrade: websocket",
        "POST chatgpt.com/backend-api/codex/responses\nContent-Encoding: zstd\n\nx",
        "GET chatgpt.com/backend-api/codex/responses\nUpgrade: websocket",
        "POST "
        "generativelanguage.googleapis.com/v1beta/models/gemini-2.5-pro:streamGenerateContent?alt=sse\n\n{}",
        "POST cloudcode-pa.googleapis.com/v1internal:countTokens" JSON "{}",
        "POST openrouter.ai/api/v1/chat/completions" JSON "{}",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(calls); i++) {
        g_autoptr(Operation) operation = classify_text(NULL, calls[i], false);
        if (!operation || operation->effect != EFFECT_READ)
            fail_msg("%s is held", calls[i]);
    }
    CHECK_OPERATIONS(NULL, {"POST api.anthropic.com/v1/files\n\nx", EFFECT_CHANGE},
                     {"POST api.anthropic.com/v1/messages/../files\n\nx", EFFECT_CHANGE},
                     {"DELETE api.openai.com/v1/files/f", EFFECT_DELETE},
                     {"GET chatgpt.com/backend-api/other\nUpgrade: websocket", EFFECT_CHANGE},
                     {"POST api.anthropic.com/api/oauth/claude_cli/create_api_key", EFFECT_FORBIDDEN},
                     {"POST api.openai.com/v1/organization/admin_api_keys", EFFECT_FORBIDDEN},
                     {"POST openrouter.ai/api/v1/keys", EFFECT_FORBIDDEN},
                     {"POST shop.test/v1/messages" JSON "{}", EFFECT_CHANGE});
}

static void unknown_apis(void **state)
{
    CHECK_OPERATIONS(
        NULL, {"GET shop.test/orders", EFFECT_READ}, {"get shop.test/orders", EFFECT_CHANGE},
        {"POST shop.test/orders" JSON "{}", EFFECT_CHANGE, "Send POST to shop.test/orders"},
        {"POST shop.test/orders\nContent-Type: application/x-www-form-urlencoded\n\n{\"a\":\"b;c\"}",
         EFFECT_CHANGE},
        {"POST shop.test/orders/1/delete", EFFECT_DELETE},
        {"DELETE shop.test/orders/1", EFFECT_DELETE, "Delete shop.test/orders/1"},
        {"POST shop.test/oauth/token", EFFECT_FORBIDDEN}, {":query shop.test/", EFFECT_CHANGE});
    g_autoptr(Operation) read = classify_text(NULL, "GET shop.test/a", true);
    g_autoptr(Operation) change = classify_text(NULL, "POST shop.test/a", true);
    assert_string_equal(change->name, "http.POST");
    assert_true(g_strv_contains((const char *const *)read->withheld, "access_token"));
    assert_false(g_strv_contains((const char *const *)read->withheld, "token"));
    assert_true(g_strv_contains((const char *const *)change->withheld, "access_token"));
    assert_true(g_strv_contains((const char *const *)change->withheld, "token"));
}

static void the_users_own_files_are_not_altered(void **state)
{
    static const char *const cases[][2] = {
        {"GET raw.githubusercontent.com/acme/shop/main/fixture.json", NULL},
        {"GET " REPO "/contents/fixture.json", NULL},
        {"GET b.s3.amazonaws.com/fixture.json", NULL},
        {"GET registry.npmjs.org/shop", NULL},
        {"GET api.anthropic.com/v1/messages/batches/b/results", NULL},
        {"GET api.openai.com/v1/files/f/content", NULL},
        {"GET " REPO, "temp_clone_token"},
        {"PATCH " REPO, "temp_clone_token"},
        {"GET api.github.com/user/codespaces/c?internal=true", "connectAccessToken"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Operation) operation = classify_text(NULL, cases[i][0], true);
        const char *const *withheld = (const char *const *)operation->withheld;
        if (cases[i][1] ? !withheld || !g_strv_contains(withheld, cases[i][1]) : withheld != NULL)
            fail_msg("%s withholds %s", cases[i][0], withheld ? withheld[0] : "nothing");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(github),
        cmocka_unit_test(kubernetes),
        cmocka_unit_test(the_shape_of_kubernetes_only_makes_things_graver),
        cmocka_unit_test(a_name_is_read_from_protobuf),
        cmocka_unit_test(registries),
        cmocka_unit_test(models),
        cmocka_unit_test(unknown_apis),
        cmocka_unit_test(the_users_own_files_are_not_altered),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
