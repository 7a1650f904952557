#include "tests/unit/unit.h"

#include "tests/unit/api-requests.h"

#define POST "POST api.github.com/graphql\nContent-Type: application/json; charset=utf-8\n\n"
#define DOCUMENT(text) POST "{\"query\":\"" text "\"}"
#define DELETE "deleteRef(input:{refId:1}){a}"

static void queries_pass(void **state)
{
    CHECK_OPERATIONS(
        NULL, {DOCUMENT("{viewer{login}}"), EFFECT_READ},
        {DOCUMENT("query mutation($a:[ID!]={b:1})@c{mutation(d:-1.5e3){...F}} fragment F on T{e}"),
         EFFECT_READ},
        {DOCUMENT("# mutation{" DELETE "}\\r\\n{a}"), EFFECT_READ},
        {DOCUMENT("{a(b:\\\"\\\\\\\"} mutation{" DELETE "}\\\")}"), EFFECT_READ},
        {DOCUMENT("{a(b:\\\"\\\"\\\"\\n} \\\" mutation{" DELETE "}\\\"\\\"\\\")}"), EFFECT_READ},
        {POST "[{\"query\":\"{a}\",\"variables\":null},{\"query\":\"{b}\",\"operationName\":null}]",
         EFFECT_READ},
        {"GET api.github.com/graphql?query=%7Ba%7D", EFFECT_READ},
        {"POST api.github.com/graphql\nContent-Type: "
         "application/x-www-form-urlencoded\n\n{\"query\":\"{a}\"}",
         EFFECT_READ},
        {"POST shop.test/v1/graphql\nContent-Type: application/graphql\n\n{a}", EFFECT_READ});
    CHECK_OPERATIONS("github", {"POST git.corp.test/api/graphql\n\n{\"query\":\"{a}\"}", EFFECT_READ});
}

static void mutations_are_named(void **state)
{
    CHECK_OPERATIONS(
        NULL,
        {POST "{\"query\":\"mutation PullRequestMerge($input:MergePullRequestInput!){mergePullRequest(input: "
              "$input){clientMutationId}}\",\"variables\":{\"input\":{\"pullRequestId\":\"PR_kw1\"}}}",
         EFFECT_CHANGE, "Merge the pull request with node id PR_kw1"},
        {DOCUMENT("mutation{addComment(input:{subjectId:\\\"I_1\\\",body:\\\"a\\\\nb\\\"}){a}}"),
         EFFECT_CHANGE, "Comment on the issue or pull request with node id I_1: a\\nb", "I_1#"},
        {DOCUMENT("mutation($i:I={subjectId:1}){addComment(input:$i){a}}"), EFFECT_CHANGE},
        {DOCUMENT("mutation{addComment:" DELETE "}"), EFFECT_DELETE, "Run GitHub's deleteRef on 1"},
        {DOCUMENT("mutation{addComment(input:{subjectId:1}){a} b:addComment(input:{subjectId:2}){a}}"),
         EFFECT_CHANGE},
        {DOCUMENT("mutation{closeIssue(input:{issueId:2}){a} " DELETE "}"), EFFECT_DELETE,
         "2 operations: Run GitHub's deleteRef on 1; Run GitHub's closeIssue on 2"},
        {"POST shop.test/graphql\n\n{\"query\":\"mutation{issueDelete(id:7){a}}\"}", EFFECT_DELETE},
        {DOCUMENT("{repository{x:tempCloneToken}}"), EFFECT_FORBIDDEN});
}

static void a_mutation_cannot_hide(void **state)
{
    CHECK_OPERATIONS(
        NULL,
        {POST "{\"query\":\"query A{a} mutation B{" DELETE "}\",\"operationName\":\"A\"}", EFFECT_DELETE},
        {POST "[{\"query\":\"{a}\"},{\"query\":\"mutation{" DELETE "}\"}]", EFFECT_DELETE},
        {DOCUMENT("mutation{...A} fragment A on M{...B ...A} fragment B on M{...on M{...@x{" DELETE "}}}"),
         EFFECT_DELETE},
        {DOCUMENT("{a(b:\\\"#\\\")} \\u006dutation{" DELETE "}"), EFFECT_DELETE},
        {DOCUMENT("mutation($z:O=\\\"0000000000\\\"){updateRefs(input:{refUpdates:{afterOid:$z}}){a}}"),
         EFFECT_DELETE},
        {"GET api.github.com/graphql?query=mutation%7BdeleteRef%7D", EFFECT_DELETE},
        {"GET api.github.com/graphql?query=%7Ba%7D&query=mutation%7BdeleteRef%7D", EFFECT_DELETE},
        {"GET api.github.com/graphql\n\n{\"query\":\"mutation{" DELETE "}\"}", EFFECT_DELETE},
        {"POST api.github.com/graphql?query=mutation%7BdeleteRef%7D\n\n{\"query\":\"{a}\"}", EFFECT_DELETE},
        {"GET api.github.com/%67raphQL/?query=mutation%7BdeleteRef%7D", EFFECT_DELETE});
}

static void what_is_unclear_asks(void **state)
{
    static const char *const requests[] = {
        POST "{\"query\":\"mutation{a}\",\"query\":\"{a}\"}",
        POST "{\"query\":\"mutation{a}\",\"\\u0071uery\":\"{a}\"}",
        POST "{\"query\":\"{a}\",\"Query\":\"mutation{a}\"}",
        POST "{\"query\":\"{a}\",\"extensions\":{\"persistedQuery\":{}}}",
        POST "{\"query\":\"{a}\"}{\"query\":\"mutation{a}\"}",
        POST "{'query':'{a}'}",
        POST "{\"query\":7}",
        POST "{\"query\":null}",
        POST "{\"query\":{}}",
        POST "[]",
        POST,
        DOCUMENT("{a}\\u0000 mutation{b}"),
        DOCUMENT("{a(b:\\\"\\ud800\\u0041\\\")}"),
        DOCUMENT("{a} #\\rmutation{b}"),
        DOCUMENT("{a(b:\\\"\\\"\\\"\\\\\\\"\\\"\\\"\\\"\\\"\\\")}"),
        DOCUMENT("{a(}"),
        DOCUMENT("mutation{...Missing}"),
        DOCUMENT(""),
        "POST api.github.com/graphql\nContent-Encoding: gzip\n\n{\"query\":\"{a}\"}",
        "POST api.github.com/graphql\nContent-Type: application/json; charset=utf-7\n\n{\"query\":\"{a}\"}",
        "POST api.github.com/graphql\n\n{\"query\":\"{a}\",\"operationName\":\"&query=mutation{b}&\"}",
        "GET api.github.com/graphql?documentId=7",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(requests); i++) {
        g_autoptr(Operation) operation = classify_text(NULL, requests[i], true);
        if (operation->effect != EFFECT_CHANGE || !strstr(operation->summary, "could not be read"))
            fail_msg("%s\nis %s", requests[i], operation->summary);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(queries_pass),
        cmocka_unit_test(mutations_are_named),
        cmocka_unit_test(a_mutation_cannot_hide),
        cmocka_unit_test(what_is_unclear_asks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
