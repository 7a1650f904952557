/* AWS credentials, found in the order in which the AWS CLI looks. Keys in files and credential_process are
 * read here. Roles and single sign-on are left to the CLI, which keeps the sessions for them. */
#include <string.h>

#include "jaild/secrets/aws-profile.h"
#include "jaild/secrets/source.h"
#include "jaild/secrets/value.h"

#define GUEST_SECRET_KEY "jail0placeholder0the0host0signs0requests"
#define REREAD_SECONDS 2

typedef struct {
    GHashTable *config, *credentials; /* the settings from each file */
    bool is_found;
} Profile;

static void profile_clear(Profile *profile)
{
    g_clear_pointer(&profile->config, g_hash_table_unref);
    g_clear_pointer(&profile->credentials, g_hash_table_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Profile, profile_clear)

static bool read_file(const Source *source, const char *const *environment, bool is_config, Profile *profile,
                      GError **error)
{
    const char *usual = is_config ? "~/.aws/config" : "~/.aws/credentials";
    const char *given =
        caller_variable(environment, is_config ? "AWS_CONFIG_FILE" : "AWS_SHARED_CREDENTIALS_FILE");
    if (given && !g_path_is_absolute(given) && !g_str_has_prefix(given, "~/"))
        return fail(error, "the AWS file %s must be named by an absolute path", given);
    g_autofree char *path = caller_path(source->caller, given ? given : usual);
    if (caller_is_in_worktree(source->caller, path))
        return fail(error,
                    "%s is in the worktree, where the jail could add a command to it; move it elsewhere",
                    path);
    GHashTable *settings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)value_wipe);
    *(is_config ? &profile->config : &profile->credentials) = settings;
    return aws_profile_read(path, is_config, source->reference, settings, &profile->is_found, error);
}

static bool read_profile(const Source *source, const char *const *environment, Profile *profile,
                         GError **error)
{
    return read_file(source, environment, true, profile, error) &&
           read_file(source, environment, false, profile, error);
}

static const char *setting(const Profile *profile, const char *key)
{
    const char *value = g_hash_table_lookup(profile->credentials, key);
    return value ? value : g_hash_table_lookup(profile->config, key);
}

static bool take_key(const Source *source, const char *id, const char *key, const char *session,
                     SecretValue *value, GError **error)
{
    if (!id || !key)
        return fail(error, "%s has no %s", source->identity, id ? "secret access key" : "access key id");
    g_autofree char *what = g_strconcat("the key of ", source->identity, NULL);
    if (!value_check(id, strlen(id), what, error) || !value_check(key, strlen(key), what, error) ||
        (session && !value_check(session, strlen(session), what, error)))
        return false;
    *value = (SecretValue){g_strdup(key), g_strdup(id), g_strdup(session)};
    return true;
}

static void tell_guest(Source *source, const char *const *environment, const Profile *profile)
{
    g_strv_builder_add_many(source->told, "AWS_SECRET_ACCESS_KEY=" GUEST_SECRET_KEY,
                            "AWS_EC2_METADATA_DISABLED=true", NULL);
    const char *region = caller_variable(environment, "AWS_REGION");
    region = region ? region : caller_variable(environment, "AWS_DEFAULT_REGION");
    region = region ? region : setting(profile, "region");
    /* Some SDKs read only the one, and some only the other. */
    static const char *const names[] = {"AWS_REGION=", "AWS_DEFAULT_REGION="};
    for (size_t i = 0; region && i < G_N_ELEMENTS(names); i++) {
        g_autofree char *entry = g_strconcat(names[i], region, NULL);
        g_strv_builder_add(source->told, entry);
    }
}

static bool open_aws(Source *source, const char *const *environment, GError **error)
{
    const char *id = *source->reference ? NULL : caller_variable(environment, "AWS_ACCESS_KEY_ID");
    if (!*source->reference) {
        const char *name = caller_variable(environment, "AWS_PROFILE");
        name = name ? name : caller_variable(environment, "AWS_DEFAULT_PROFILE");
        g_free(source->reference);
        source->reference = g_strdup(name ? name : "default");
    }
    g_auto(Profile) profile = {0};
    if (!read_profile(source, environment, &profile, error))
        return false;
    tell_guest(source, environment, &profile);

    /* Neither the CLI nor a credential_process is to ask a metadata service. */
    GStrv *variables = &source->caller->environment;
    *variables = g_environ_setenv(*variables, "AWS_EC2_METADATA_DISABLED", "true", TRUE);
    *variables = g_environ_unsetenv(*variables, "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
    *variables = g_environ_unsetenv(*variables, "AWS_CONTAINER_CREDENTIALS_FULL_URI");

    if (id) {
        /* The agent reads this in refusals, so it is not the whole id. */
        source->identity =
            g_strdup_printf("the AWS key in $AWS_ACCESS_KEY_ID, ending in %s", id + MAX(strlen(id), 4) - 4);
        return take_key(source, id, caller_variable(environment, "AWS_SECRET_ACCESS_KEY"),
                        caller_variable(environment, "AWS_SESSION_TOKEN"), &source->fixed, error);
    }
    source->identity = g_strconcat("AWS profile ", source->reference, NULL);
    return profile.is_found ||
           fail(error, "secret %s needs %s, which does not exist; set AWS_PROFILE, or run `aws configure`",
                source->name, source->identity);
}

/* Runs a program that prints credentials as a credential_process does. `advice` says what to do if it fails.
 */
static bool run_process(const Source *source, const char *const *argv, const char *what, const char *advice,
                        SecretValue *value, gint64 *expires, GError **error)
{
    g_autoptr(ProcessResult) result = caller_run(source->caller, argv, error);
    if (!result) {
        g_prefix_error(error, "cannot run %s for %s: ", what, source->identity);
        return false;
    }
    if (result->status != 0)
        return fail(error, "%s for %s ended with status %d; %s", what, source->identity, result->status,
                    advice);
    g_autoptr(JsonObject) answer = value_parse_object(result->output->str, result->output->len);
    if (value_number_member(answer, "Version") != 1)
        return fail(error, "%s for %s did not print a JSON object with Version 1", what, source->identity);

    const char *expiration = value_string_member(answer, "Expiration");
    if (expiration) {
        g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
        g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(expiration, utc);
        if (!time)
            return fail(error, "%s for %s printed an Expiration that is not a time", what, source->identity);
        *expires = g_date_time_to_unix(time) * G_TIME_SPAN_SECOND;
        if (*expires <= g_get_real_time())
            return fail(error, "%s for %s gave a key that has expired; %s", what, source->identity, advice);
    }
    return take_key(source, value_string_member(answer, "AccessKeyId"),
                    value_string_member(answer, "SecretAccessKey"),
                    value_string_member(answer, "SessionToken"), value, error);
}

static bool ask_process(const Source *source, const char *command, SecretValue *value, gint64 *expires,
                        GError **error)
{
    g_auto(GStrv) argv = NULL;
    char *program =
        g_shell_parse_argv(command, NULL, &argv, NULL) ? caller_find_program(source->caller, argv[0]) : NULL;
    if (!program)
        return fail(error, "the credential_process of %s names no program that is installed",
                    source->identity);
    g_free(argv[0]);
    argv[0] = program;
    g_autofree char *quoted = g_shell_quote(source->reference);
    g_autofree char *advice =
        g_strdup_printf("run `aws sts get-caller-identity --profile %s` on the host to see why", quoted);
    return run_process(source, (const char *const *)argv, "the credential_process", advice, value, expires,
                       error);
}

static bool ask_cli(const Source *source, bool is_sso, SecretValue *value, gint64 *expires, GError **error)
{
    g_autofree char *aws = caller_find_program(source->caller, "aws");
    if (!aws)
        return fail(
            error,
            "%s has no key of its own, and the AWS CLI (version 2) that could get one is not installed",
            source->identity);
    g_autofree char *quoted = g_shell_quote(source->reference);
    g_autofree char *advice =
        g_strdup_printf(is_sso ? "run `aws sso login --profile %s` on the host"
                               : "run `aws configure export-credentials --profile %s` on the host to see why",
                        quoted);
    const char *argv[] = {
        aws, "configure", "export-credentials", "--profile", source->reference, "--format", "process", NULL};
    return run_process(source, argv, "the AWS CLI", advice, value, expires, error);
}

static bool fetch_aws(const Source *source, SecretValue *value, gint64 *expires, GError **error)
{
    g_auto(Profile) profile = {0};
    if (!read_profile(source, (const char *const *)source->caller->environment, &profile, error))
        return false;
    bool is_sso = setting(&profile, "sso_session") || setting(&profile, "sso_start_url");
    if (is_sso || setting(&profile, "role_arn"))
        return ask_cli(source, is_sso, value, expires, error);

    GHashTable *keys = profile.credentials;
    if (!g_hash_table_contains(keys, "aws_access_key_id")) {
        const char *command = setting(&profile, "credential_process");
        if (command)
            return ask_process(source, command, value, expires, error);
        keys = profile.config;
    }
    const char *id = g_hash_table_lookup(keys, "aws_access_key_id");
    if (!id)
        return ask_cli(source, false, value, expires, error);
    /* Tools that sign in write short-lived keys into these files, and AWS does not answer an old one with
     * 401. */
    *expires = g_get_real_time() + REREAD_SECONDS * G_TIME_SPAN_SECOND;
    return take_key(source, id, g_hash_table_lookup(keys, "aws_secret_access_key"),
                    g_hash_table_lookup(keys, "aws_session_token"), value, error);
}

const SourceKind source_aws = {.open = open_aws, .fetch = fetch_aws};
