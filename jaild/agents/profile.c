#include "jaild/agents/profile.h"

#include <string.h>

#include "common/dirs.h"

#define GROUP "agent"

static char *file_of(const char *agent, const char *file)
{
    g_autofree char *folder = dirs_data("agents");
    return g_build_filename(folder, agent, file, NULL);
}

bool agent_profile_exists(const char *command)
{
    g_autofree char *path = file_of(command, "profile.conf");
    return command[0] && !command[strspn(command, G_CSET_a_2_z G_CSET_DIGITS "-")] && access(path, F_OK) == 0;
}

/* What is read is removed, so that what is left is unknown. */
static char *take_text(GKeyFile *file, const char *key)
{
    char *text = g_key_file_get_string(file, GROUP, key, NULL);
    g_key_file_remove_key(file, GROUP, key, NULL);
    return text;
}

static GStrv take_list(GKeyFile *file, const char *key)
{
    g_autofree char *text = take_text(file, key);
    GStrv items = g_strsplit(text ? text : "", ";", -1);
    for (size_t i = 0; items[i]; i++)
        g_strstrip(items[i]);
    return items;
}

AgentProfile *agent_profile_load(const char *name, GError **error)
{
    g_autofree char *path = file_of(name, "profile.conf");
    g_autoptr(GKeyFile) file = g_key_file_new();
    if (!g_key_file_load_from_file(file, path, G_KEY_FILE_NONE, error)) {
        g_prefix_error(error, "%s: ", path);
        return NULL;
    }
    g_autoptr(AgentProfile) profile = g_new(AgentProfile, 1);
    *profile = (AgentProfile){.name = g_strdup(name),
                              .title = take_text(file, "title"),
                              .package = take_text(file, "package"),
                              .native_package = take_text(file, "native-package"),
                              .settings = file_of(name, "settings.conf"),
                              .usual_folder = take_text(file, "folder"),
                              .give = take_list(file, "give"),
                              .keep = take_list(file, "keep"),
                              .credentials = take_list(file, "credentials"),
                              .advice = take_text(file, "advice"),
                              .endpoints = take_list(file, "endpoints"),
                              .endpoint_keys = take_list(file, "endpoint-keys")};
    g_autofree char *variable = take_text(file, "folder-variable");
    g_auto(GStrv) unknown = g_key_file_get_keys(file, GROUP, NULL, NULL);
    if (!profile->title || !profile->package || !profile->usual_folder || !profile->advice) {
        fail(error, "%s: [" GROUP "] needs title, package, folder and advice", path);
        return NULL;
    }
    if (unknown && unknown[0]) {
        fail(error, "%s: [" GROUP "] has no key \"%s\"", path, unknown[0]);
        return NULL;
    }
    const char *moved = variable ? g_getenv(variable) : NULL;
    profile->folder = moved && g_path_is_absolute(moved)
                          ? g_strdup(moved)
                          : g_build_filename(g_get_home_dir(), profile->usual_folder, NULL);
    return g_steal_pointer(&profile);
}

void agent_profile_free(AgentProfile *profile)
{
    g_free(profile->name);
    g_free(profile->title);
    g_free(profile->package);
    g_free(profile->native_package);
    g_free(profile->settings);
    g_free(profile->folder);
    g_free(profile->usual_folder);
    g_strfreev(profile->give);
    g_strfreev(profile->keep);
    g_strfreev(profile->credentials);
    g_free(profile->advice);
    g_strfreev(profile->endpoints);
    g_strfreev(profile->endpoint_keys);
    g_free(profile);
}
