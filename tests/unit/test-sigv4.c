/* The expected signatures are AWS's: its Signature Version 4 test suite, and the examples in S3's reference.
 */
#include "tests/unit/unit.h"

#include "jaild/api/credentials.h"
#include "tests/unit/api-requests.h"

#define PLACEHOLDER "AKIAJAILPLACEHOLDER0"
#define SIGNED(service, headers)                                                               \
    "\nAuthorization: AWS4-HMAC-SHA256 Credential=" PLACEHOLDER "/20000101/us-east-1/" service \
    "/aws4_request, SignedHeaders=" headers ", Signature=00\nX-Amz-Date: 20000101T000000Z"
#define SUITE(method, rest) \
    method " example.amazonaws.com" rest SIGNED("service", "host;my-header1;my-header2")
#define S3(method, rest, payload)                 \
    method " examplebucket.s3.amazonaws.com" rest \
           "\nx-amz-content-sha256: " payload SIGNED("s3", "date;range")
#define EMPTY "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"

static const CredentialSlot slot = {"aws", "Authorization", PLACEHOLDER, NULL, true};
static const Credential suite_key = {"wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY", "AKIDEXAMPLE", NULL};
static const Credential s3_key = {"wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY", "AKIAIOSFODNN7EXAMPLE", NULL};

static void expect_signature(const Credential *key, const char *request, const char *signature)
{
    g_autoptr(GBytes) body = NULL;
    g_autoptr(Head) head = request_from_text(request, &body);
    g_autoptr(GDateTime) now = g_date_time_new_from_iso8601(
        key == &s3_key ? "2013-05-24T00:00:00Z" : "2015-08-30T14:36:00+02", NULL);
    g_autoptr(GPtrArray) spellings = g_ptr_array_new_with_free_func(g_free);
    assert_true(credentials_inject(&slot, key, head, body, now, spellings, NULL));
    const char *authorization = head_get(head, "Authorization");
    assert_string_equal(strrchr(authorization, '=') + 1, signature);
    assert_non_null(strstr(authorization, key->aws_key_id));
    assert_false(g_ptr_array_find_with_equal_func(spellings, signature, g_str_equal, NULL));
    assert_true(g_ptr_array_find_with_equal_func(spellings, key->token, g_str_equal, NULL));
    assert_int_equal(head_count(head, "X-Amz-Security-Token"), key->aws_session_token != NULL);
    assert_string_equal(head_get(head, "Accept-Encoding"), "identity");
}

static void the_published_suite_passes(void **state)
{
    static const char *const cases[][2] = {
        {SUITE("GET", "/"), "5fa00fa31553b73ebf1942676e86291e8372ff2a2260956d9b8aae1d763fbf31"},
        {SUITE("GET", "/a/b/../.."), "5fa00fa31553b73ebf1942676e86291e8372ff2a2260956d9b8aae1d763fbf31"},
        {SUITE("GET", "/./"), "5fa00fa31553b73ebf1942676e86291e8372ff2a2260956d9b8aae1d763fbf31"},
        {SUITE("GET", "/./example"), "ef75d96142cf21edca26f06005da7988e4f8dc83a165a80865db7089db637ec5"},
        {SUITE("GET", "//example//"), "9a624bd73a37c9a373b5312afbebe7a714a789de108f0bdfe846570885f57e84"},
        {SUITE("GET", "/example space/"), "652487583200325589f1fba4c7e578f72c47cb61beeca81406b39ddec1366741"},
        {SUITE("GET", "/ሴ"), "8318018e0b0f223aa2bbf98705b62bb787dc9c0e678f255a891fd03141be5d85"},
        {SUITE("GET", "/?ሴ=bar"), "2cdec8eed098649ff3a119c94853b13c643bcf08f8b0a1d91e12c9027818dd04"},
        {SUITE("GET", "/?Param-3=Value3&Param=Value2&%E1%88%B4=Value1"),
         "371d3713e185cc334048618a97f809c9ffe339c62934c032af5a0e595648fcac"},
        {SUITE("GET", "/?Param2=value2&Param1=value1"),
         "b97d918cfa904a5beff61c982a1b6f458b799221646efd99d3219ec94cdf2500"},
        {SUITE("GET", "/\nMy-Header1: value2\nMy-Header1: value2\nMy-Header1: value1"),
         "c9d5ea9f3f72853aea855b47ea873832890dbdd183b4468f858259531a5138ea"},
        {SUITE("GET", "/\nMy-Header1:  value1\nMy-Header2:  \"a   b   c\""),
         "acc3ed3afb60bb290fc8d2dd0098b9911fcaa05412b367055dee359757a9c736"},
        {SUITE("POST", "/\nMy-Header1: VALUE1"),
         "cdbc9802e29d2942e5e10b5bccfdd67c5f22c7c4e8ae67b53629efa58b974b7d"},
        {SUITE("POST", "/?Param1=value1"),
         "28038455d6de14eafc1f9222cf5aa6f1a96197d7deb8263271d420d138af7f11"},
        {"POST example.amazonaws.com/\nContent-Type: application/x-www-form-urlencoded" SIGNED(
             "service", "content-type;host") "\n\nParam1=value1",
         "ff11897932ad3f4e8b18135d722051e5ac45fc38421b1da7b9d196a0fe09473a"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        expect_signature(&suite_key, cases[i][0], cases[i][1]);

    Credential temporary = suite_key;
    temporary.aws_session_token = "6e86291e8372ff2a2260956d9b8aae1d763fbf315fa00fa31553b73ebf194267";
    expect_signature(&temporary, SUITE("GET", "/\nx-amz-security-token: the guest's"),
                     "07ec1639c89043aa0e3e2de82b96708f198cceab042d4a97044c66dd9f74e7f8");
}

static void the_s3_examples_pass(void **state)
{
    expect_signature(&s3_key, S3("GET", "/test.txt\nRange: bytes=0-9", EMPTY),
                     "f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41");
    expect_signature(&s3_key, S3("GET", "/?prefix=J&max-keys=2", EMPTY),
                     "34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7");
    expect_signature(&s3_key, S3("GET", "/?lifecycle", EMPTY),
                     "fea454ca298b7da1c68078a5d1bdbfbbe0d65c699e0f91ac7a200a0136783543");
    expect_signature(&s3_key,
                     S3("PUT",
                        "/test$file.text\nDate: Fri, 24 May 2013 00:00:00 GMT\n"
                        "x-amz-storage-class: REDUCED_REDUNDANCY",
                        "44ce7dd67c959e0d3524ffac1771dfbba87d2b6b4b4e99e42034a8b803f8b072"),
                     "98ad721746da40c64f1a55b78f14c238d841ea1380cd77a1b5971af0ece108bd");
}

static void only_what_is_sent_is_signed(void **state)
{
    expect_signature(&suite_key,
                     "GET example.amazonaws.com/\nAccept-Encoding: gzip\nX-Amz-Security-Token: x" SIGNED(
                         "service", "accept-encoding;content-length;expect;host;transfer-encoding"),
                     "5fa00fa31553b73ebf1942676e86291e8372ff2a2260956d9b8aae1d763fbf31");
}

static void what_cannot_be_signed_is_refused(void **state)
{
    static const struct {
        const char *request, *refusal;
        bool needs_body;
    } cases[] = {
        {SUITE("GET", "/"), NULL, false},
        {SUITE("POST", "/") "\n\nx", NULL, true},
        {S3("PUT", "/k", EMPTY) "\n\nx", NULL, false},
        {S3("PUT", "/k", "UNSIGNED-PAYLOAD") "\n\nx", NULL, false},
        {S3("PUT", "/k", "STREAMING-UNSIGNED-PAYLOAD-TRAILER") "\n\nx", NULL, false},
        {S3("PUT", "/k", "STREAMING-AWS4-HMAC-SHA256-PAYLOAD") "\n\nx", "each chunk", false},
        {S3("PUT", "/k", "STREAMING-AWS4-HMAC-SHA256-PAYLOAD-TRAILER") "\n\nx", "each chunk", false},
        {S3("PUT", "/k", "nonsense"), "must be one SHA-256", false},
        {"GET h/\nAuthorization: AWS4-ECDSA-P256-SHA256 Credential=" PLACEHOLDER "/20000101/s3/aws4_request",
         "SigV4A", false},
        {"GET h/\nAuthorization: AWS " PLACEHOLDER ":c2ln", "Signature Version 4", false},
        {"GET h/" SIGNED("a b", "host"), "well-formed", false},
    };
    g_autoptr(GPtrArray) slots = g_ptr_array_new();
    g_ptr_array_add(slots, (gpointer)&slot);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Head) head = request_from_text(cases[i].request, NULL);
        g_autoptr(GError) error = NULL;
        const CredentialSlot *used = NULL;
        bool needs_body = false;
        assert_true(credentials_find(slots, head, &used, NULL));
        assert_ptr_equal(used, &slot);
        assert_int_equal(credentials_check(used, head, &needs_body, &error), !cases[i].refusal);
        assert_int_equal(needs_body, cases[i].needs_body);
        if (cases[i].refusal)
            assert_non_null(strstr(error->message, cases[i].refusal));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_published_suite_passes),
        cmocka_unit_test(the_s3_examples_pass),
        cmocka_unit_test(only_what_is_sent_is_signed),
        cmocka_unit_test(what_cannot_be_signed_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
