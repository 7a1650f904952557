#include "tests/unit/unit.h"

#include "jaild/api/credentials.h"
#include "tests/unit/api-requests.h"

static CredentialSlot bearer = {"bearer", "Authorization", "fake-1", NULL, false};
static CredentialSlot named = {"named", "X-Shop", "fake-2", NULL, false};
static CredentialSlot aws = {"aws", "Authorization", "AKIAFAKE", NULL, true};

/* The headers that would be sent, "anonymous", or the refusal. */
static char *send_with(const char *request, const char *token)
{
    g_autoptr(GPtrArray) slots = g_ptr_array_new();
    g_ptr_array_add(slots, &bearer);
    g_ptr_array_add(slots, &named);
    g_ptr_array_add(slots, &aws);
    g_autoptr(Head) head = request_from_text(request, NULL);
    g_autoptr(GPtrArray) spellings = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GError) error = NULL;
    const CredentialSlot *used = NULL;
    if (!credentials_find(slots, head, &used, &error))
        return g_strdup(error->message);
    if (!used)
        return g_strdup("anonymous");
    credentials_drop_unused(slots, used, head);
    if (!credentials_inject(used, &(Credential){.token = token}, head, NULL, NULL, spellings, &error))
        return g_strdup(error->message);
    assert_string_equal(spellings->pdata[0], token);
    GString *sent = g_string_new(NULL);
    for (guint i = 0; i < head->fields->len; i++)
        g_string_append_printf(sent, "[%s: %s]", head_field(head, i)->name, head_field(head, i)->value);
    return g_string_free(sent, FALSE);
}

static void expect(const char *request, const char *pattern)
{
    g_autofree char *outcome = send_with(request, "real-token");
    if (!g_pattern_match_simple(pattern, outcome))
        fail_msg("%s\ngave %s", request, outcome);
}

static char *basic(const char *lead, const char *pair, const char *tail)
{
    g_autofree char *encoded = g_base64_encode((const guchar *)pair, strlen(pair));
    return g_strconcat(lead, "Authorization: Basic ", encoded, tail, NULL);
}

static void the_placeholder_is_swapped_in_its_header(void **state)
{
    expect("GET h/\nauthorization: Bearer fake-1", "[Authorization: Bearer real-token]");
    expect("GET h/\nAuthorization: token fake-1", "[Authorization: token real-token]");
    expect("GET h/\nAuthorization: fake-1", "[Authorization: real-token]");
    expect("GET h/\nx-shop: fake-2\nX-Note: fake-2", "[X-Note: fake-2][X-Shop: real-token]");
    expect("GET h/\nAuthorization: Bearer fake-1\nX-Shop: fake-2", "[Authorization: Bearer real-token]");
    expect("GET h/\nX-Api-Key: fake-1\nAuthorization: Bearer fake-1", "[Authorization: Bearer real-token]");
    expect("GET h/\nAuthorization: Bearer\nX-Shop: fake-2", "[X-Shop: real-token]");
}

static void either_half_of_basic_is_swapped(void **state)
{
    static const char *const cases[][2] = {
        {"__token__:fake-1", "__token__:real-token"},
        {"someone.with.a.long.name@example.org:fake-1", "someone.with.a.long.name@example.org:real-token"},
        {"fake-1:x-oauth-basic", "real-token:x-oauth-basic"},
        {"fake-1:", "real-token:"},
        {"fake-1:the-key-of-somebody-else", NULL},
        {"ghp_somebody:fake-1", NULL},
        {"user:password", NULL},
        {"", NULL},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *request = basic("GET h/\n", cases[i][0], "");
        g_autofree char *sent = cases[i][1] ? basic("[", cases[i][1], "]") : g_strdup("*not this jail's*");
        expect(request, sent);
    }
}

static void a_placeholder_elsewhere_is_plain_text(void **state)
{
    expect("POST h/fake-1?q=fake-1&key=fake-1\nX-Note: fake-1\nCookie: theme=dark\n\nfake-1", "anonymous");
    expect("GET h/\nAuthorization: Bearer fake-2", "anonymous");
}

static void other_keys_are_refused(void **state)
{
    static const char *const places[] = {
        "\nAuthorization: Bearer theirs",
        "\nAuthorization: Bearer fake-1, Bearer theirs",
        "\nAuthorization: Bearer fake-1x",
        "\nAuthorization: AWS4-HMAC-SHA256 Credential=AKIATHEIRS/1/r/s3/aws4_request",
        "\nProxy-Authorization: Basic YTpi",
        "\nX-API-KEY: theirs",
        "\nx_api_key: theirs",
        "\napi-key: theirs",
        "\nx-goog-api-key: theirs",
        "\nPRIVATE-TOKEN: theirs",
        "\nX-Shop: theirs",
        "\nCookie: a=b; sessionKey=theirs",
        "?key=theirs",
        "?a=b;access%5ftoken=theirs",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        g_autofree char *alone = g_strconcat("GET h/", places[i], NULL);
        g_autofree char *beside = g_strconcat(alone, "\nAuthorization: Bearer fake-1", NULL);
        expect(alone, "*not this jail's*");
        expect(beside, "*not this jail's*");
    }
    expect("GET h/\nX-Shop: fake-2\nX-Shop: fake-2", "*more than one X-Shop header*");

    g_autoptr(GPtrArray) none = g_ptr_array_new();
    g_autoptr(Head) head = request_from_text("GET h/?key=theirs\nAuthorization: Bearer theirs", NULL);
    const CredentialSlot *used = &bearer;
    assert_true(credentials_find(none, head, &used, NULL));
    assert_null(used);
}

static void a_presigned_url_may_only_download(void **state)
{
#define PRESIGNED(key, service) "h/k?X-Amz-Credential=" key "%2F20250101%2Fr%2F" service "%2Faws4_request"
    expect("GET " PRESIGNED("AKIATHEIRS", "s3"), "anonymous");
    expect("HEAD h/k?AWSAccessKeyId=AKIATHEIRS&Signature=x", "anonymous");
    expect("PUT " PRESIGNED("AKIATHEIRS", "s3"), "*not this jail's*");
    expect("GET " PRESIGNED("AKIATHEIRS", "sqs"), "*not this jail's*");
    expect("GET h/?AWSAccessKeyId=AKIATHEIRS&Action=SendMessage", "*not this jail's*");
    expect("GET " PRESIGNED("AKIATHEIRS", "s3") "\nX-Shop: fake-2", "*not this jail's*");
    expect("GET " PRESIGNED("AKIAFAKE", "s3"), "*presigned in the jail*");
}

static void a_secret_cannot_break_the_head(void **state)
{
    g_autofree char *broken = send_with("GET h/\nX-Shop: fake-2", "first\r\nX: second");
    g_autofree char *empty = send_with("GET h/\nX-Shop: fake-2", "");
    assert_non_null(strstr(broken, "line break"));
    assert_null(strstr(broken, "second"));
    assert_non_null(strstr(empty, "no value"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_placeholder_is_swapped_in_its_header),
        cmocka_unit_test(either_half_of_basic_is_swapped),
        cmocka_unit_test(a_placeholder_elsewhere_is_plain_text),
        cmocka_unit_test(other_keys_are_refused),
        cmocka_unit_test(a_presigned_url_may_only_download),
        cmocka_unit_test(a_secret_cannot_break_the_head),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
