#include "jaild/private-paths.h"

#include <string.h>

#include "common/host-tools.h"
#include "common/text.h"
#include "jaild/files/ignores.h"
#include "jaild/git/repo.h"

static GString *list_tracked(const Project *project, const char *const *environment, GError **error)
{
    g_autoptr(Repo) host =
        repo_new(project->git_dir, host_tools_environment(environment, project->worktree), NULL);
    host->folder = g_strdup(project->worktree);
    GString *paths = repo_output(host, GIT_PLAIN, GIT_ARGS("ls-files", "-z", "--recurse-submodules"), NULL);
    /* A broken submodule is no reason to refuse a jail. */
    return paths ? paths : repo_output(host, GIT_PLAIN, GIT_ARGS("ls-files", "-z"), error);
}

static void share_tracked(PathRules *rules, GString *tracked, GPtrArray *notices)
{
    g_autoptr(GPtrArray) paths = repo_records(tracked, '\0');
    path_rules_set_origin(rules, "tracked by git");
    for (guint i = 0; i < paths->len; i++) {
        const char *path = paths->pdata[i];
        /* Each round goes deeper, as a tracked path may lie in several folders that the rules name. */
        for (size_t done = 0;;) {
            g_autofree char *top = path_rules_private_top(rules, path);
            if (!top || strlen(top) <= done)
                break;
            done = strlen(top);
            PathRuleInfo rule;
            if (notices && path_rules_find_deciding(rules, top, &rule) && rule.kind == PATH_RULE_PRIVATE) {
                g_autofree char *shown = text_visible_short(top, 120);
                g_ptr_array_add(
                    notices, g_strdup_printf("%s is not private, as git tracks it or a file in it", shown));
                notices = NULL; /* `jailctl explain` has the rest */
            }
            path_rules_add_literal(rules, PATH_RULE_TRACKED, top);
        }
    }
    path_rules_set_origin(rules, NULL);
}

bool private_paths_settle(const Project *project, const char *const *environment, const IgnoreRules *ignores,
                          PathRules *rules, GStrv hidden, GPtrArray *notices, GError **error)
{
    g_autoptr(GString) tracked =
        project->git_dir ? list_tracked(project, environment, error) : g_string_new(NULL);
    if (!tracked)
        return false;
    path_rules_enable_private(rules, ignores);
    /* Or a jail could open the host's packages to the next one, by an edit to an ignore file. */
    g_autoptr(IgnoreHistory) earlier = ignores_recall(project->worktree);
    for (guint i = 0; ignore_history_get(earlier, i); i++)
        path_rules_enable_private(rules, ignore_history_get(earlier, i));
    share_tracked(rules, tracked, notices);
    char **kept = hidden;
    for (char **path = hidden; *path; path++) {
        if (path_rules_is_private(rules, *path))
            g_free(*path);
        else
            *kept++ = *path;
    }
    *kept = NULL;
    return true;
}
