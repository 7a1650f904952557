#include "tests/unit/secret-fixture.h"

#include <stdio.h>

#define PROFILE(name) ((SecretRule){.source = SECRET_FROM_AWS_PROFILE, .reference = (name)})
#define PRINT_KEY(more) \
    "echo '{\"Version\": 1, \"AccessKeyId\": \"ID\", \"SecretAccessKey\": \"hunter2\"" more "}'\n"

static void write_files(void)
{
    fixture_write(".aws/config",
                  "# comment\n[default]\nregion=us-east-1\n\n"
                  "[profile dev]\r\n; comment\r\nRegion = eu-west-1\r\ns3 =\r\n  region = nested\r\n"
                  "aws_access_key_id = LOSES\r\naws_session_token = of-another-key\r\n"
                  "[profile \"two words\"]\n  aws_access_key_id: ID2\n  aws_secret_access_key: a=b:c\n"
                  "  aws_session_token: session\n"
                  "[unprefixed]\naws_access_key_id = X\n"
                  "[profile half]\naws_access_key_id = X\n"
                  "[profile process]\ncredential_process = get-key 'a b'\naws_access_key_id = LOSES\n"
                  "[profile sso]\nsso_session = work\n"
                  "[profile role]\nrole_arn = arn:aws:iam::1:role/r\nsource_profile = role\n");
    fixture_write(".aws/credentials", "[default]\naws_access_key_id = ID0\naws_secret_access_key = key0\n"
                                      "[dev]\naws_access_key_id = ID1\naws_secret_access_key = key1\n"
                                      "[role]\naws_access_key_id = LOSES\naws_secret_access_key = x\n");
}

static void write_program(const char *name, const char *script)
{
    g_autofree char *text = g_strconcat("#!/bin/sh\n", script, NULL);
    fixture_write(name, text);
}

/* `expected` is "identity|id|key|session|region". */
static void assert_found(char *profile, const char *const *variables, const char *expected)
{
    g_autoptr(GError) error = NULL;
    g_auto(SecretValue) value = {0};
    g_autoptr(Secret) secret = fixture_open(PROFILE(profile), variables, &error);
    if (!secret || !secret_fetch(secret, &value, &error))
        fail_msg("%s", error->message);
    const char *region = g_environ_getenv((char **)secret_guest_variables(secret), "AWS_REGION");
    g_autofree char *found =
        g_strjoin("|", secret_identity(secret), value.aws_key_id, value.token,
                  value.aws_session_token ? value.aws_session_token : "", region ? region : "", NULL);
    assert_string_equal(found, expected);
}

static void keys_are_found_in_the_order_of_the_aws_cli(void **state)
{
    write_files();
    const char *const *keys = VARIABLES("AWS_ACCESS_KEY_ID=AKIAWXYZ", "AWS_SECRET_ACCESS_KEY=k",
                                        "AWS_SESSION_TOKEN=t", "AWS_PROFILE=dev");
    assert_found("", NULL, "AWS profile default|ID0|key0||us-east-1");
    assert_found("", VARIABLES("AWS_PROFILE=dev"), "AWS profile dev|ID1|key1||eu-west-1");
    assert_found("dev", VARIABLES("AWS_DEFAULT_REGION=a", "AWS_REGION=b"), "AWS profile dev|ID1|key1||b");
    assert_found("", VARIABLES("AWS_PROFILE=two words"), "AWS profile two words|ID2|a=b:c|session|");
    assert_found("", keys, "the AWS key in $AWS_ACCESS_KEY_ID, ending in WXYZ|AKIAWXYZ|k|t|eu-west-1");
    assert_found("default", keys, "AWS profile default|ID0|key0||us-east-1");

    fixture_write("other-config", "[profile dev]\nregion = ap-south-1\n");
    fixture_write("other-keys", "[dev]\naws_access_key_id = ID3\naws_secret_access_key = key3\n");
    assert_found("dev",
                 VARIABLES("AWS_CONFIG_FILE=~/other-config", "AWS_SHARED_CREDENTIALS_FILE=HOME/other-keys"),
                 "AWS profile dev|ID3|key3||ap-south-1");
}

static void the_guest_gets_a_stand_in_key(void **state)
{
    write_files();
    g_autoptr(Secret) secret = fixture_open(PROFILE("dev"), NULL, NULL);
    assert_true(g_regex_match_simple("^AKIAJAIL[A-Z2-7]{12}$", secret_placeholder(secret), 0, 0));
    g_autofree char *told = g_strjoinv(" ", (char **)secret_guest_variables(secret));
    g_autofree char *expected = g_strconcat("AWS_SECRET_ACCESS_KEY=jail0placeholder0the0host0signs0requests "
                                            "AWS_EC2_METADATA_DISABLED=true AWS_REGION=eu-west-1 "
                                            "AWS_DEFAULT_REGION=eu-west-1 AWS_ACCESS_KEY_ID=",
                                            secret_placeholder(secret), NULL);
    assert_string_equal(told, expected);
}

static void mistakes_are_named(void **state)
{
    fixture_assert_fails(PROFILE(""), NULL, "needs AWS profile default, which does not exist");
    write_files();
    fixture_assert_fails(PROFILE("unprefixed"), NULL, "does not exist");
    fixture_assert_fails(PROFILE("half"), NULL, "AWS profile half has no secret access key");
    fixture_assert_fails(PROFILE(""), VARIABLES("AWS_ACCESS_KEY_ID=X"), "has no secret access key");
    fixture_assert_fails(PROFILE(""), VARIABLES("AWS_CONFIG_FILE=HOME/shop/aws"), "is in the worktree");
    fixture_assert_fails(PROFILE(""), VARIABLES("AWS_CONFIG_FILE=aws"), "must be named by an absolute path");
    fixture_write(".aws/credentials", "[default]\nhunter2\n");
    fixture_assert_fails(PROFILE(""), NULL, "credentials:2: this line is neither");
}

static void a_credential_process_is_run_and_checked(void **state)
{
    static const struct {
        const char *script, *words;
    } cases[] = {
        {"echo hunter2; exit 4", "status 4; run `aws sts get-caller-identity --profile 'process'`"},
        {"echo hunter2", "did not print a JSON object with Version 1"},
        {"echo '{\"Version\": 1, \"AccessKeyId\": [], \"SecretAccessKey\": 3}'", "has no access key id"},
        {PRINT_KEY(", \"Expiration\": \"soon\""), "an Expiration that is not a time"},
        {PRINT_KEY(", \"Expiration\": \"2001-01-01T00:00:00Z\""), "a key that has expired"},
        {PRINT_KEY(", \"SessionToken\": \"a\\u0007\""), "control character"},
    };
    write_files();
    fixture_assert_fails(PROFILE("process"), NULL, "names no program that is installed");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        write_program("bin/get-key", cases[i].script);
        fixture_assert_fails(PROFILE("process"), NULL, cases[i].words);
    }
    write_program("bin/get-key",
                  "echo \"$1\" >argument\n" PRINT_KEY(
                      ", \"SessionToken\": \"s\", \"Expiration\": \"2999-01-01T00:00:00+00:00\""));
    assert_found("process", NULL, "AWS profile process|ID|hunter2|s|");
    fixture_assert_file("argument", "a b\n");

    assert_int_equal(rename("bin/get-key", "shop/get-key"), 0);
    assert_int_equal(symlink("../shop/get-key", "bin/get-key"), 0);
    fixture_assert_fails(PROFILE("process"), NULL, "in or from the worktree");
}

static void roles_and_single_sign_on_go_to_the_cli_without_metadata(void **state)
{
    write_files();
    write_program(
        "bin/aws",
        "echo $* $AWS_EC2_METADATA_DISABLED $AWS_CONTAINER_CREDENTIALS_RELATIVE_URI >call\n" PRINT_KEY(""));
    assert_found("role",
                 VARIABLES("AWS_EC2_METADATA_DISABLED=false", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI=/x"),
                 "AWS profile role|ID|hunter2||");
    fixture_assert_file("call", "configure export-credentials --profile role --format process true\n");
    write_program("bin/aws", "exit 255");
    fixture_assert_fails(PROFILE("sso"), NULL, "run `aws sso login --profile 'sso'` on the host");
}

static void a_key_that_expires_or_is_rewritten_is_fetched_again(void **state)
{
    write_files();
    write_program(
        "bin/get-key",
        "printf x >>runs\nprintf '{\"Version\": 1, \"AccessKeyId\": \"ID\", \"SecretAccessKey\": \"%s\", "
        "\"Expiration\": \"%s\"}' $(cat runs) $(date -u -d '3 seconds' +%FT%TZ)");
    g_autoptr(Secret) process = fixture_open(PROFILE("process"), NULL, NULL);
    g_autoptr(Secret) file = fixture_open(PROFILE("dev"), NULL, NULL);
    fixture_assert_token(process, "x", false);
    fixture_assert_token(file, "key1", false);
    fixture_write(".aws/credentials", "[dev]\naws_access_key_id = ID1\naws_secret_access_key = rotated\n");
    g_usleep(3 * G_TIME_SPAN_SECOND);
    fixture_assert_token(process, "xx", false);
    fixture_assert_token(file, "rotated", false);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_folder_test(keys_are_found_in_the_order_of_the_aws_cli),
        scratch_folder_test(the_guest_gets_a_stand_in_key),
        scratch_folder_test(mistakes_are_named),
        scratch_folder_test(a_credential_process_is_run_and_checked),
        scratch_folder_test(roles_and_single_sign_on_go_to_the_cli_without_metadata),
        scratch_folder_test(a_key_that_expires_or_is_rewritten_is_fetched_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
