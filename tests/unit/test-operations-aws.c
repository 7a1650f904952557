#include "tests/unit/unit.h"

#include "tests/unit/api-requests.h"

#define SCOPE(service)                                                              \
    "\nAuthorization: AWS4-HMAC-SHA256 Credential=AKID/20250101/us-east-1/" service \
    "/aws4_request, SignedHeaders=host, Signature=0"
#define FORM "\nContent-Type: application/x-www-form-urlencoded; charset=utf-8"
#define TARGET(action) "\nContent-Type: application/x-amz-json-1.1\nX-Amz-Target: Service_2012." action
#define QUERY_CALL(service, form) "POST " service ".us-east-1.amazonaws.com/" FORM "\n\n" form
#define JSON_CALL(service, action, json) \
    "POST " service ".us-east-1.amazonaws.com/" TARGET(action) "\n\n" json
#define BUCKET "shop-prod.s3.eu-west-1.amazonaws.com"

static void s3_is_told_in_buckets_and_keys(void **state)
{
    CHECK_OPERATIONS(
        NULL, {"DELETE " BUCKET "/db.dump", EFFECT_DELETE, "Delete S3 object shop-prod/db.dump"},
        {"DELETE s3.amazonaws.com/shop-prod/db.dump", EFFECT_DELETE, "Delete S3 object shop-prod/db.dump"},
        {"DELETE store.test/shop-prod/db.dump?x-id=DeleteObject" SCOPE("s3"), EFFECT_DELETE,
         "Delete S3 object shop-prod/db.dump"},
        {"DELETE a.s3.b.s3-us-west-2.amazonaws.com/k", EFFECT_DELETE, "Delete S3 object a.s3.b/k"},
        {"DELETE b.bucket.vpce-1a-2b.s3.us-east-1.vpce.amazonaws.com/k", EFFECT_DELETE,
         "Delete S3 object b/k"},
        {"DELETE " BUCKET "/a%20b%0A?versionId=7", EFFECT_DELETE,
         "Delete S3 object shop-prod/a b\\n, version 7"},
        {"DELETE " BUCKET "/", EFFECT_DELETE, "Delete S3 bucket shop-prod"},
        {"DELETE " BUCKET "/?policy", EFFECT_DELETE},
        {"POST " BUCKET "/?delete\n\n<Delete xmlns=\"x\"><Object><Key>a&amp;b</Key></Object>"
         "<Object><Key>d<!-- -->b<![CDATA[.dump]]></Key></Object></Delete>",
         EFFECT_DELETE, "Delete S3 objects from shop-prod: a&b, db.dump"},
        {"POST " BUCKET "/key?uploads&%64elete\n\nx", EFFECT_DELETE}, {"GET " BUCKET "/a/b", EFFECT_READ},
        {"GET " BUCKET "/?list-type=2&prefix=a%2F", EFFECT_READ}, {"HEAD " BUCKET "/a//b%2Fc", EFFECT_READ},
        {"GET " BUCKET "/?session", EFFECT_FORBIDDEN},
        {"PUT " BUCKET "/", EFFECT_CHANGE, "Create S3 bucket shop-prod"},
        {"PUT " BUCKET "/?policy\n\n{}", EFFECT_CHANGE, "Change the policy of S3 bucket shop-prod"},
        {"PUT " BUCKET "/site/a?acl\n\nx", EFFECT_CHANGE, "Change the acl of S3 object shop-prod/site/a"},
        {"PUT " BUCKET "/site/a\nx-amz-acl: public-read\n\nx", EFFECT_CHANGE},
        {"PUT " BUCKET "/site/a?x-amz-acl=public-read\n\nx", EFFECT_CHANGE},
        {"PUT " BUCKET "/site/a\nx-amz-acl: private\nx-amz-grant-read: uri=all\n\nx", EFFECT_CHANGE},
        {"PUT " BUCKET "/site/../db.dump\n\nx", EFFECT_CHANGE},
        {"PUT " BUCKET "/site/%2e%2e%2fdb.dump\n\nx", EFFECT_CHANGE},
        {"PUT " BUCKET "//site/a\n\nx", EFFECT_CHANGE, "Upload S3 object shop-prod//site/a", "shop-prod//"},
        {"PUT " BUCKET "/index.html\n\nx", EFFECT_CHANGE, "Upload S3 object shop-prod/index.html",
         "shop-prod/"},
        {"PUT " BUCKET "/site/a\nX-Amz-Copy-Source: private/db.dump", EFFECT_CHANGE,
         "Copy S3 object private/db.dump to shop-prod/site/a", "shop-prod/site/"},
        {"DELETE " BUCKET "/site/a?uploadId=", EFFECT_DELETE},
        {"DELETE " BUCKET "/site/a?UPLOADID=0123456789", EFFECT_DELETE},
        {"DELETE " BUCKET "/site/a?uploadId=&uploadId=0123456789", EFFECT_DELETE},
        {"DELETE " BUCKET "/site/a?x-id=;uploadId=0123456789", EFFECT_DELETE},
        {"DELETE " BUCKET "/site/a?x-id=#&uploadId=0123456789", EFFECT_DELETE});
}

static void one_grant_covers_a_sync(void **state)
{
    static const char *const requests[] = {
        "PUT " BUCKET "/site/index.html\n\nx",
        "PUT " BUCKET "/site/css/deep/a%20b%3Bc.css?x-id=PutObject\nContent-Encoding: aws-chunked\n\nx",
        "PUT " BUCKET "/site/empty/\nx-amz-acl: bucket-owner-full-control",
        "POST " BUCKET "/site/video/big.mp4?uploads",
        "PUT " BUCKET "/site/video/big.mp4?uploadId=0123456789&partNumber=2\n\nx",
        "POST " BUCKET "/site/video/big.mp4?uploadId=0123456789\n\n<CompleteMultipartUpload/>",
        "DELETE " BUCKET "/site/video/big.mp4?uploadId=0123456789",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(requests); i++) {
        g_autoptr(Operation) operation = classify_text(NULL, requests[i], true);
        assert_int_equal(operation->effect, EFFECT_CHANGE);
        assert_string_equal(operation->name, "aws.s3.PutObject");
        assert_string_equal(operation->target_prefix, "shop-prod/site/");
        assert_true(g_str_has_prefix(operation->target, "shop-prod/site/"));
    }
    g_autoptr(Operation) escaping = classify_text(NULL, "PUT " BUCKET "/site/../db.dump\n\nx", true);
    assert_string_not_equal(escaping->name, "aws.s3.PutObject");
}

static void actions_are_read_in_each_protocol(void **state)
{
    CHECK_OPERATIONS(
        NULL, {QUERY_CALL("ec2", "Action=DescribeInstances&Version=2016-11-15"), EFFECT_READ},
        {"GET iam.amazonaws.com/?Action=ListUsers", EFFECT_READ},
        {QUERY_CALL("sts", "Action=GetCallerIdentity"), EFFECT_READ},
        {JSON_CALL("dynamodb", "Query", "{\"TableName\":\"a&b;c\"}"), EFFECT_READ},
        {JSON_CALL("stream-logs", "StartLiveTail", "{}"), EFFECT_READ},
        {JSON_CALL("123456789012.ddb", "GetItem", "{}"), EFFECT_READ},
        {JSON_CALL("123456789012.control-kinesis", "ListShards", "{}"), EFFECT_READ},
        {"GET iam.us-gov.amazonaws.com/?Action=ListUsers", EFFECT_READ},
        {JSON_CALL("states", "GetActivityTask", "{}"), EFFECT_CHANGE},
        {JSON_CALL("api.ecr", "DescribeImages", "{}"), EFFECT_READ},
        {"POST local.test/" SCOPE("dynamodb") TARGET("Scan") "\n\n{}", EFFECT_READ},
        {"POST monitoring.us-east-1.amazonaws.com/service/Granite/operation/ListMetrics\n"
         "Smithy-Protocol: rpc-v2-cbor\nContent-Type: application/cbor\n\n\xa0",
         EFFECT_READ},
        {"POST monitoring.us-east-1.amazonaws.com/service/Granite/operation/DeleteAlarms\n"
         "Smithy-Protocol: rpc-v2-cbor\n\n\xa0",
         EFFECT_DELETE},
        {"POST bedrock-runtime.us-east-1.amazonaws.com/model/arn%3Aaws%3Ax%2Fy/converse-stream\n\n{}",
         EFFECT_READ},
        {"GET route53.amazonaws.com/2013-04-01/hostedzone", EFFECT_READ},
        {QUERY_CALL("ec2", "Action=TerminateInstances&InstanceId.1=i-1&InstanceId.2=i-2"), EFFECT_DELETE,
         "Terminate EC2 instance i-1, i-2"},
        {QUERY_CALL("iam", "Action=DeleteRole&RoleName=admin"), EFFECT_DELETE,
         "Call AWS iam DeleteRole on admin"},
        {QUERY_CALL("ec2", "Action=RunInstances"), EFFECT_CHANGE, "Call AWS ec2 RunInstances"},
        {JSON_CALL("newservice", "GetThing", "{}"), EFFECT_CHANGE},
        {JSON_CALL("dynamodb", "BatchWriteItem",
                   "{\"RequestItems\":{\"orders\":[{\"PutRequest\":{\"Item\":{}}}]}}"),
         EFFECT_CHANGE, "Write to DynamoDB table orders", "orders/"},
        {JSON_CALL("dynamodb", "BatchWriteItem", "{\"RequestItems\":{\"a\":[],\"b\":[]}}"), EFFECT_CHANGE},
        {JSON_CALL(
             "dynamodb", "BatchWriteItem",
             "{\"RequestItems\":{\"orders\":[{\"PutRequest\":{}},{\"Delete\\u0052equest\":{\"Key\":{}}}]}}"),
         EFFECT_DELETE, "Delete items from DynamoDB table orders"},
        {JSON_CALL("dynamodb", "ExecuteStatement", "{\"Statement\":\"SELECT * FROM t\"}"), EFFECT_READ},
        {JSON_CALL("dynamodb", "ExecuteStatement", "{\"Statement\":\"Delete FROM t\"}"), EFFECT_DELETE},
        {"DELETE lambda.us-east-1.amazonaws.com/2015-03-31/functions/pay", EFFECT_DELETE,
         "Delete Lambda function pay"});
}

static void secrets_ask_and_credentials_are_never_issued(void **state)
{
    CHECK_OPERATIONS(
        NULL,
        {JSON_CALL("secretsmanager", "GetSecretValue", "{\"SecretId\":\"prod/db\"}"), EFFECT_REVEAL,
         "Read the AWS secret prod/db"},
        {JSON_CALL("secretsmanager-fips", "BatchGetSecretValue", "{}"), EFFECT_REVEAL},
        {QUERY_CALL("ec2", "Action=DescribeInstanceAttribute&Attribute=disableApiStop"), EFFECT_READ},
        {QUERY_CALL("ec2", "Action=DescribeInstanceAttribute&Attribute=userData"), EFFECT_REVEAL},
        {QUERY_CALL("ec2", "Action=DescribeInstanceAttribute&Attribute=groupSet&Attribute=userData"),
         EFFECT_REVEAL},
        {QUERY_CALL("ec2", "Action=DescribeSpotFleetRequests"), EFFECT_REVEAL},
        {JSON_CALL("kms", "Decrypt", "{}"), EFFECT_REVEAL},
        {JSON_CALL("ssm", "GetParameter", "{\"Name\":\"a\"}"), EFFECT_READ},
        {JSON_CALL("ssm", "GetParameter", "{\"Name\":\"a\",\"WithDecryption\":false}"), EFFECT_READ},
        {JSON_CALL("ssm", "GetParametersByPath", "{\"Path\":\"/\",\"WithDecryption\":true}"), EFFECT_REVEAL},
        {JSON_CALL("ssm", "GetParameter", "{\"withdecryption\":1}"), EFFECT_REVEAL},
        {JSON_CALL("ssm", "GetParameter", "{\"WithDecryption\":true,\"WithDecryption\":false}"),
         EFFECT_REVEAL},
        {"GET lambda.us-east-1.amazonaws.com/2015-03-31/functions/pay/configuration", EFFECT_REVEAL},
        {"GET lambda.us-east-1.api.aws/2015-03-31/functions/", EFFECT_REVEAL},
        {QUERY_CALL("sts", "Action=AssumeRole"), EFFECT_FORBIDDEN},
        {"GET sts.amazonaws.com/?Action=GetSessionToken", EFFECT_FORBIDDEN},
        {QUERY_CALL("sts", "Action=GetFederationToken"), EFFECT_FORBIDDEN},
        {QUERY_CALL("iam", "Action=CreateAccessKey"), EFFECT_FORBIDDEN},
        {"POST iam.amazonaws.com/" FORM "\nContent-Encoding: gzip\n\n\x1f\x8b", EFFECT_FORBIDDEN},
        {JSON_CALL("api.ecr", "GetAuthorizationToken", "{}"), EFFECT_FORBIDDEN},
        {JSON_CALL("redshift-serverless", "GetCredentials", "{}"), EFFECT_FORBIDDEN},
        {"POST codeartifact.us-east-1.amazonaws.com/v1/authorization-token?domain=d", EFFECT_FORBIDDEN},
        {"GET portal.sso.us-east-1.amazonaws.com/federation/credentials?role_name=r", EFFECT_FORBIDDEN},
        {"POST store.test/" SCOPE("s3") FORM "\n\nAction=AssumeRole", EFFECT_FORBIDDEN});
}

static void a_harmless_action_hides_nothing(void **state)
{
    CHECK_OPERATIONS(
        NULL, {QUERY_CALL("ec2", "Action=DescribeVpcs&%41ction=Delete%56pc"), EFFECT_DELETE},
        {QUERY_CALL("ec2", "Action=DescribeVpcs&x=1;Action=DeleteVpc"), EFFECT_DELETE},
        {QUERY_CALL("ec2", "Action=DescribeVpcs&action=deletevpc"), EFFECT_DELETE},
        {"POST ec2.amazonaws.com/?Action=DescribeVpcs" FORM "\n\nAction=DeleteVpc", EFFECT_DELETE},
        {"POST ec2.amazonaws.com/?Action=DeleteVpc" FORM "\n\nAction=DescribeVpcs", EFFECT_DELETE},
        {"GET ec2.amazonaws.com/?Action=DescribeVpcs\n\nAction=DeleteVpc", EFFECT_DELETE},
        {"GET ec2.amazonaws.com/any/path?Action=DeleteVpc", EFFECT_DELETE},
        {"POST ec2.amazonaws.com/service/x/operation/DescribeVpcs\nSmithy-Protocol: rpc-v2-cbor"
         "\nContent-Type: text/plain"
         "\n\nAction=DeleteVpc",
         EFFECT_DELETE},
        {"POST ec2.amazonaws.com/service/x/operation/DescribeVpcs\nSmithy-Protocol: rpc-v2-cbor\n"
         "Content-Type: multipart/form-data; boundary=b\n\n--b",
         EFFECT_CHANGE},
        {"POST ec2.amazonaws.com/" TARGET("DescribeVpcs") "\n\nAction=DeleteVpc", EFFECT_DELETE},
        {"POST ec2.amazonaws.com/" FORM "\nContent-Encoding: gzip\n\nAction=DescribeVpcs", EFFECT_CHANGE},
        {"POST dynamodb.amazonaws.com/" TARGET("Scan") "\nX-Amz-Target: D.DeleteTable\n\n{}", EFFECT_DELETE},
        {JSON_CALL("dynamodb", "DeleteTable,D.Scan", "{}"), EFFECT_CHANGE},
        {"POST lambda.us-east-1.amazonaws.com/2015-03-31/functions" TARGET("ListTags") "\n\n{}",
         EFFECT_CHANGE},
        {"POST dynamodb.s3.amazonaws.com/" SCOPE("dynamodb") TARGET("Scan") "\n\n{}", EFFECT_CHANGE},
        {"POST ec2.execute-api.us-east-1.amazonaws.com/" SCOPE("ec2") FORM "\n\nAction=DescribeVpcs",
         EFFECT_CHANGE},
        {"POST id.lambda-url.us-east-1.on.aws/" SCOPE("dynamodb") TARGET("Scan") "\n\n{}", EFFECT_CHANGE},
        {"POST secretsmanager.amazonaws.com/" SCOPE("dynamodb") TARGET("GetSecretValue") "\n\n{}",
         EFFECT_REVEAL},
        {"DELETE store.test/?Action=DescribeVpcs" SCOPE("ec2"), EFFECT_DELETE},
        {"POST store.test/?delete" SCOPE("dynamodb") TARGET("Scan") "\n\n{}", EFFECT_DELETE},
        {"POST store.test/model/x/invoke?delete" SCOPE("bedrock") "\n\n<Delete/>", EFFECT_DELETE});
}

static void a_read_withholds_stray_secrets(void **state)
{
    g_autoptr(Operation) call = classify_text(NULL, JSON_CALL("dms", "DescribeEndpoints", "{}"), true);
    assert_true(g_strv_contains((const char *const *)call->withheld, "Password"));
    g_autoptr(Operation) package =
        classify_text(NULL, "GET d-1.d.codeartifact.us-east-1.amazonaws.com/npm/r/shop", true);
    assert_null(package->withheld);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(s3_is_told_in_buckets_and_keys),
        cmocka_unit_test(one_grant_covers_a_sync),
        cmocka_unit_test(actions_are_read_in_each_protocol),
        cmocka_unit_test(secrets_ask_and_credentials_are_never_issued),
        cmocka_unit_test(a_harmless_action_hides_nothing),
        cmocka_unit_test(a_read_withholds_stray_secrets),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
