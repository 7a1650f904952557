#include "jaild/git/guest-files.h"

#include <string.h>

#include "common/channel.h"
#include "common/files.h"
#include "jaild/git/guest-state.h"

#define GIT_SECONDS 120
#define LIST_SECONDS 5
#define HEAD_LIMIT 512

Repo *guest_files_open_view(const JailFolder *jail)
{
    static const char *const binds[][2] = {{FOLDER_VIEW, "/" FOLDER_VIEW},
                                           {FOLDER_SHARED, "/" FOLDER_SHARED},
                                           {FOLDER_QUARANTINE, "/" FOLDER_QUARANTINE},
                                           {FOLDER_SHARED_OBJECTS, GUEST_OBJECTS},
                                           {FOLDER_SHADOW, "/guest"}};
    Sandbox *sandbox = sandbox_new(NULL);
    if (!sandbox)
        return NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(binds); i++) {
        g_autofree char *path = g_build_filename(jail->path, binds[i][0], NULL);
        sandbox_bind(sandbox, SANDBOX_READ, path, binds[i][1]);
    }
    Repo *view = repo_new("/" FOLDER_VIEW, repo_plain_environment(), sandbox);
    view->timeout_seconds = GIT_SECONDS;
    return view;
}

guint64 guest_files_stamp(const JailFolder *jail)
{
    autofd int lock = files_open_beneath(jail->path, FOLDER_SHADOW "/.git/index.lock", O_PATH);
    autofd int index = files_open_beneath(jail->path, FOLDER_SHADOW "/.git/index", O_PATH);
    struct stat status;
    if (lock >= 0)
        return 0;
    return index >= 0 && fstat(index, &status) == 0
               ? (guint64)status.st_ctim.tv_sec * 1000000000 + (guint64)status.st_ctim.tv_nsec
               : 1;
}

static bool add_listed(GHashTable *paths, const Repo *view, const char *const *arguments)
{
    g_autoptr(GString) output = repo_output(
        view,
        &(GitCall){.variable = "GIT_INDEX_FILE", "/guest/.git/index", .bounds.timeout_seconds = LIST_SECONDS},
        arguments, NULL);
    g_autoptr(GPtrArray) records = output ? repo_records(output, '\0') : NULL;
    for (guint i = 0; records && i < records->len; i++)
        g_hash_table_add(paths, g_strdup(records->pdata[i]));
    return records != NULL;
}

GHashTable *guest_files_list(const JailFolder *jail)
{
    g_autofree char *shadow = g_build_filename(jail->path, FOLDER_SHADOW, NULL);
    g_autofree char *untrusted_head = files_read_beneath(shadow, ".git/HEAD", HEAD_LIMIT);
    g_autoptr(Repo) view = untrusted_head ? guest_files_open_view(jail) : NULL;
    g_autoptr(GHashTable) paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (!view || !add_listed(paths, view, GIT_ARGS("ls-files", "-z")))
        return NULL;
    g_strchomp(untrusted_head);
    const char *head = untrusted_head + (g_str_has_prefix(untrusted_head, "ref: ") ? strlen("ref: ") : 0);
    /* This fails on a branch with no commit, which has no files either. */
    if (!guest_state_unfinished(shadow) && (refs_is_id(head) || refs_is_name(head)))
        add_listed(paths, view, GIT_ARGS("ls-tree", "-r", "-z", "--name-only", head));
    return g_steal_pointer(&paths);
}
