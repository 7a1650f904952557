#include "tests/unit/scratch-folder.h"

#include "tests/unit/api-requests.h"

#define THREAD_STACK_BYTES ((size_t)512 * 1024)

static void pushes_and_overrides_are_screened(void **state)
{
    static const char *const cases[][2] = {
        {"GET h/a.git/info/refs?service=git-receive-pack", "git push"},
        {"GET h/a.git/info/refs?service=git-upload-pack;%73ervice=git%2DReceive-pack", "git push"},
        {"POST h/a.git/git-receive-pack", "git push"},
        {"POST h/a.git//GIT-%2572eceive-pack/.;x?y", "git push"},
        {"POST h/a\nContent-Type: application/x-git-receive-pack-request", "git push"},
        {"GET h/a\nX-HTTP-Method-Override: DELETE", "X-HTTP-Method-Override"},
        {"GET h/a\nx_original_url: /b", "x_original_url"},
        {"GET h/a?%5Fmethod=DELETE", "_method"},
        {"GET h/a?$httpMethod=DELETE", "$httpMethod"},
        {"GET h/a.git/info/refs?service=git-upload-pack", NULL},
        {"POST h/a.git/git-upload-pack", NULL},
        {"GET h/docs/git-receive-pack?q=git-receive-pack&payment_method=card", NULL},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Head) head = request_from_text(cases[i][0], NULL);
        g_autoptr(GError) error = NULL;
        if (operation_screen(head, &error) != !cases[i][1] || (error && !strstr(error->message, cases[i][1])))
            fail_msg("%s gave %s", cases[i][0], error ? error->message : "no refusal");
    }
}

static char *describe(const char *text)
{
    g_autoptr(GBytes) body = NULL;
    g_autoptr(Head) head = request_from_text(text, &body);
    ApiRequest request = {head->authority, 443, NULL, head, body};
    g_autoptr(Operation) operation = operation_classify(shipped_rules(), &request);
    char *description = operation_describe_request(&request, operation);
    assert_true(strlen(description) < (size_t)16 * 1024);
    assert_true(g_utf8_validate(description, -1, NULL) && g_utf8_validate(operation->summary, -1, NULL));
    assert_null(strchr(description, '\033'));
    assert_null(strpbrk(operation->summary, "\033\n"));
    return description;
}

static void a_request_is_described_without_credentials(void **state)
{
    g_autofree char *plain = describe("PUT h/a?b=1&access_token=hush\nAuthorization: hush\nX-Shop: hush\n"
                                      "X-Amz-Security-Token: hush\nx-amz-acl: public-read\n\nabc");
    assert_string_equal(plain,
                        "PUT h/a?b=1&access_token=****\nx-amz-acl: public-read\n\nBody: 3 bytes, SHA-256 "
                        "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad\nabc\n");
    g_autofree char *json = describe("POST h/\n\n{\"user\":\"me\",\"password\":\"hush\"}");
    assert_non_null(strstr(json, "{\"user\":\"me\",\"password\":\"****\"}"));
    g_autofree char *binary = describe("POST h/\n\n\x1f\x8b\x08");
    assert_non_null(strstr(binary, "not text"));
}

static char *repeated(const char *lead, const char *part, size_t times, const char *tail)
{
    GString *text = g_string_new(lead);
    while (times--)
        g_string_append(text, part);
    return g_string_free(g_string_append(text, tail), FALSE);
}

static void a_long_request_is_cut_and_says_so(void **state)
{
    g_autofree char *url = repeated("POST h/", "\033é", 5000, "");
    g_autofree char *head = repeated(url, "\nx-amz-meta-a: \033\033\033\033\033\033\033\033", 150, "\n\n");
    g_autofree char *request = repeated(head, "\033é", 50000, "");
    g_autofree char *description = describe(request);
    assert_true(g_pattern_match_simple("*bytes are not shown*headers are not shown*bytes are not shown]\n",
                                       description));
}

static void a_large_package_is_still_named(void **state)
{
    g_autofree char *request =
        repeated("PUT registry.npmjs.org/shop\nContent-Type: application/json\n\n"
                 "{\"_attachments\":{\"a\":{\"data\":\"",
                 "0123456789abcdef0123456789abcdef", 600000, "\"}},\"versions\":{\"1.4.0\":{}}}");
    g_autoptr(Operation) operation = classify_text(NULL, request, true);
    assert_string_equal(operation->summary, "Publish shop@1.4.0");
}

static void *classify_in_thread(void *request)
{
    return classify_text(NULL, request, true);
}

static void deep_and_wide_bodies_ask_on_a_small_stack(void **state)
{
#define GRAPHQL "POST api.github.com/graphql\n\n"
#define DELETE_OBJECTS "POST s3.amazonaws.com/b?delete\n\n"
    static const struct {
        const char *lead, *part;
        size_t times;
        const char *tail;
    } cases[] = {
        {GRAPHQL, "[", 100000, ""},
        {GRAPHQL, "{\"a\":", 100000, ""},
        {GRAPHQL "[", "1,", 1000000, "1]"},
        {GRAPHQL "{\"query\":\"", "{a", 50000, "\"}"},
        {GRAPHQL "{\"query\":\"mutation{a(b:", "[", 100000, "\"}"},
        {GRAPHQL "{\"query\":\"mutation{a(b:", "[{c:", 50, "1\"}"},
        {GRAPHQL "{\"query\":\"mutation{", "a ", 50000, "}\"}"},
        {GRAPHQL "{\"query\":\"{a} ", " ", 200000, "mutation{a}\"}"},
        {DELETE_OBJECTS, "<a>", 100000, ""},
        {DELETE_OBJECTS "<a", " b=''", 9999, "/>"},
        {DELETE_OBJECTS "<a", " b=''", 200000, "/>"},
        {"POST ec2.amazonaws.com/\nContent-Type: application/x-www-form-urlencoded\n\nAction=DescribeVpcs",
         "&a", 100000, "&Action=DeleteVpc"},
        {"PUT registry.npmjs.org", "/-", 30000, ""},
    };
    shipped_rules();
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *request = repeated(cases[i].lead, cases[i].part, cases[i].times, cases[i].tail);
        g_autoptr(Operation) operation = NULL;
        pthread_t thread;
        assert_int_equal(pthread_create(&thread, &attributes, classify_in_thread, request), 0);
        pthread_join(thread, (void **)&operation);
        assert_true(operation->effect >= EFFECT_CHANGE);
        assert_null(operation->target_prefix);
    }
    pthread_attr_destroy(&attributes);
}

static void damaged_requests_always_get_an_answer(void **state)
{
    static const char *const seeds[] = {
        "POST api.github.com/graphql\n\n[{\"query\":\"mutation "
        "A($a:B=1){x:addComment(input:{subjectId:$a,body:"
        "[\\\"\\\\ud83d\\\\ude00\\\"]})@c{d} ...F} fragment F on "
        "M{e}\",\"variables\":{\"a\":[1.5e3,\"\\ud83d\\ude00\"]}}]",
        "POST b.s3.amazonaws.com/a%2Fb/..?delete&x=%41\n\n<D><O><Key a='b'>k&amp;<![CDATA[x]]></Key></O></D>",
        "POST pypi.org/\nContent-Type: multipart/form-data; boundary=b\n\n--b\r\nC: d; "
        "name=\"name\"\r\n\r\nx\r\n--b--",
        "POST dynamodb.amazonaws.com/\nX-Amz-Target: "
        "D.BatchWriteItem\n\n{\"RequestItems\":{\"t\":[{\"a\":-1,\"b\":true}]}}",
        "PATCH k.test/api/v1/watch/namespaces/a/pods/b/proxy/c?dryRun=All;x\n\n{}",
    };
    static const char bytes[] = "\"\\{}[]():,/%.;&=<>-+0eu$#@ \r\033\xff";
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (size_t round = 0; round < 10000; round++) {
        g_autofree char *request = g_strdup(seeds[round % G_N_ELEMENTS(seeds)]);
        int first = (int)strcspn(request, "/") + 1, length = (int)strlen(request);
        for (int i = g_rand_int_range(random, 1, 4); i > 0; i--) {
            char *at = request + g_rand_int_range(random, first, length);
            if (*at != '\n' && at[0] != ':' && at[-1] != ':') /* the head keeps its lines */
                *at = bytes[g_rand_int_range(random, 0, sizeof bytes - 1)];
        }
        g_free(describe(request));
    }
}

static void a_bad_rule_is_named_with_its_line(void **state)
{
    static const char *const cases[][2] = {
        {"# note\nallow x y\n", "default.rules:2: There is no keyword \"allow\"."},
        {"  on GET /\n", "must follow a rule"},
        {"read a b\nread c d\n", "The rule a has no \"on\" line."},
        {"read a b", "The rule a has no \"on\" line."},
        {"read a {b\n", "stray bracket"},
        {"read a {b>c}\n", "unknown filter"},
        {"read a b\n on GET x\n", "must start with a slash"},
        {"read a b\n on GET /{x\n", "closing brace"},
        {"read a b\n on GET /$X\n", "has named $X"},
        {"read a b\n if x\n", "A condition is"},
        {"delete a b\n grant x\n", "Only a change can be granted."},
        {"decoder soap\n", "no decoder"},
    };
    assert_null(api_rules_load(".", NULL));
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        assert_true(g_file_set_contents("default.rules", cases[i][0], -1, NULL));
        assert_null(api_rules_load(".", &error));
        if (!strstr(error->message, cases[i][1]))
            fail_msg("%s", error->message);
    }
}

int main(void)
{
    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pushes_and_overrides_are_screened),
        cmocka_unit_test(a_request_is_described_without_credentials),
        cmocka_unit_test(a_long_request_is_cut_and_says_so),
        cmocka_unit_test(a_large_package_is_still_named),
        cmocka_unit_test(deep_and_wide_bodies_ask_on_a_small_stack),
        cmocka_unit_test(damaged_requests_always_get_an_answer),
        scratch_folder_test(a_bad_rule_is_named_with_its_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
