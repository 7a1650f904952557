#include "jaild/secrets/tokens.h"

#include <string.h>
#include <sys/file.h>

#include "common/dirs.h"
#include "jaild/secrets/value.h"

#define FORMAT 1

static char *file_of(const char *agent, const char *suffix)
{
    g_autofree char *name = g_strconcat(agent, suffix, NULL);
    return dirs_state("logins", name, NULL);
}

Tokens *tokens_new(void)
{
    Tokens *tokens = g_new0(Tokens, 1);
    tokens->variables = json_object_new();
    return tokens;
}

void tokens_free(Tokens *tokens)
{
    value_wipe(tokens->access);
    value_wipe(tokens->refresh);
    json_object_unref(tokens->variables);
    g_free(tokens);
}

Tokens *tokens_load(const char *agent, GError **error)
{
    g_autofree char *path = file_of(agent, ".json");
    g_autofree char *content = NULL;
    gsize length = 0;
    g_autoptr(GError) cause = NULL;
    if (!g_file_get_contents(path, &content, &length, &cause)) {
        if (g_error_matches(cause, G_FILE_ERROR, G_FILE_ERROR_NOENT))
            fail(error, "nobody is logged in to %s; run `jailctl login %s` on the host", agent, agent);
        else
            fail(error, "cannot read the login to %s: %s", agent, cause->message);
        return NULL;
    }
    g_autoptr(JsonObject) record = value_parse_object(content, length);
    gint64 format = value_number_member(record, "version");
    if (format > FORMAT) {
        fail(error, "%s is from a newer agent-jail; upgrade, or run `jailctl login %s` on the host", path,
             agent);
        return NULL;
    }
    g_autoptr(Tokens) tokens = tokens_new();
    tokens->access = g_strdup(value_string_member(record, "access_token"));
    tokens->refresh = g_strdup(value_string_member(record, "refresh_token"));
    tokens->obtained = value_number_member(record, "obtained");
    tokens->expires = value_number_member(record, "expires");
    JsonObject *variables = value_object_member(record, "variables");
    if (format != FORMAT || !tokens->access || !tokens->refresh || !variables ||
        !value_check(tokens->access, strlen(tokens->access), "it", NULL)) {
        fail(error, "%s is damaged; run `jailctl login %s` on the host", path, agent);
        return NULL;
    }
    json_object_unref(tokens->variables);
    tokens->variables = json_object_ref(variables);
    return g_steal_pointer(&tokens);
}

int tokens_lock(const char *agent, GError **error)
{
    g_autofree char *path = file_of(agent, ".lock");
    g_autofree char *folder = g_path_get_dirname(path);
    if (!dirs_make(folder, error))
        return -1;
    autofd int lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (lock >= 0 && TEMP_FAILURE_RETRY(flock(lock, LOCK_EX)) == 0)
        return g_steal_fd(&lock);
    fail_errno(error, "cannot lock %s", path);
    return -1;
}

bool tokens_save(const char *agent, const Tokens *tokens, GError **error)
{
    g_autoptr(JsonObject) record = json_object_new();
    json_object_set_int_member(record, "version", FORMAT);
    json_object_set_string_member(record, "access_token", tokens->access);
    json_object_set_string_member(record, "refresh_token", tokens->refresh);
    json_object_set_int_member(record, "obtained", tokens->obtained);
    json_object_set_int_member(record, "expires", tokens->expires);
    json_object_set_object_member(record, "variables", json_object_ref(tokens->variables));
    g_autofree char *content = value_print_object(record);
    g_autofree char *path = file_of(agent, ".json");
    /* Later versions of GLib give the new file the mode of the old one. */
    chmod(path, 0600);
    if (g_file_set_contents_full(path, content, -1,
                                 G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, 0600, error))
        return true;
    g_prefix_error(error, "cannot save the login to %s: ", agent);
    return false;
}

bool tokens_remove(const char *agent, bool *existed, GError **error)
{
    g_autofree char *path = file_of(agent, ".json");
    *existed = unlink(path) == 0;
    return *existed || errno == ENOENT || fail_errno(error, "cannot remove %s", path);
}
