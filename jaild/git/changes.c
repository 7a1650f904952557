#include "jaild/git/changes.h"

#include <string.h>

Changes *changes_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

/* The raw format is ":MODE MODE ID ID STATUS", then the path. */
static bool visit_all(const Repo *repo, const GitCall *call, const char *const *arguments,
                      ChangeVisitor visit, gpointer data, GError **error)
{
    g_autoptr(GString) output = repo_output(repo, call, arguments, error);
    if (!output)
        return false;
    g_autoptr(GPtrArray) records = repo_records(output, '\0');
    for (guint i = 0; i + 1 < records->len; i += 2) {
        g_auto(GStrv) words = g_strsplit(records->pdata[i], " ", 5);
        if (g_strv_length(words) != 5 || words[0][0] != ':')
            return fail(error, "git listed a change in a form that is not known");
        Change change = {{.mode = (unsigned)g_ascii_strtoull(words[0] + 1, NULL, 8)},
                         {.mode = (unsigned)g_ascii_strtoull(words[1], NULL, 8)},
                         words[4][0] == 'U'};
        g_strlcpy(change.before.id, words[2], sizeof change.before.id);
        g_strlcpy(change.after.id, words[3], sizeof change.after.id);
        if (!visit(records->pdata[i + 1], &change, data, error))
            return false;
    }
    return true;
}

static bool keep(const char *path, const Change *change, gpointer changes, GError **error)
{
    g_hash_table_insert(changes, g_strdup(path), g_memdup2(change, sizeof *change));
    return true;
}

static Changes *collect(const Repo *repo, const GitCall *call, const char *const *arguments, GError **error)
{
    g_autoptr(Changes) changes = changes_new();
    return visit_all(repo, call, arguments, keep, changes, error) ? g_steal_pointer(&changes) : NULL;
}

#define EVERY_CHANGE "-z", "--no-renames", "--ignore-submodules=none"

Changes *changes_between(const Repo *repo, const char *before, const char *after, GError **error)
{
    return collect(repo, GIT_PLAIN, GIT_ARGS("diff-tree", "-r", EVERY_CHANGE, before, after, "--"), error);
}

Changes *changes_staged(const Repo *repo, const GitCall *call, const char *tree, GError **error)
{
    return collect(repo, call,
                   GIT_ARGS("diff-index", "--cached", EVERY_CHANGE, "--ita-invisible-in-index", tree, "--"),
                   error);
}

bool changes_visit_commits(const Repo *repo, const GString *range, ChangeVisitor visit, gpointer data,
                           GError **error)
{
    g_autoptr(GString) commits = repo_output(repo, GIT_INPUT(range), GIT_ARGS("rev-list", "--stdin"), error);
    return commits &&
           visit_all(repo, GIT_INPUT(commits),
                     GIT_ARGS("diff-tree", "--stdin", "-r", "-m", "--root", "--no-commit-id", EVERY_CHANGE),
                     visit, data, error);
}

void changes_add_index_info(GString *input, const char *path, const Entry *entry)
{
    repo_add_record(input, "%o %s\t%s", entry->mode, entry->id, path);
}
