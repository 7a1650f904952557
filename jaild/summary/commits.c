#include "jaild/summary/commits.h"

#include <string.h>

#include "common/name-list.h"
#include "common/text.h"
#include "jaild/git/refs.h"

#define BRANCHES_SHOWN 4
#define GIT_SECONDS 3

/* The user may commit between a jail's moves. So these are counted a run at a time, each move in a run
 * starting where the last one ended. */
typedef struct {
    bool is_new;
    char *from, *to; /* of the latest run */
    guint earlier;   /* commits in the runs before it */
} Branch;

struct Commits {
    const Project *project;
    gint64 started;
    GHashTable *branches;
};

static void branch_free(gpointer data)
{
    Branch *branch = data;
    g_free(branch->from);
    g_free(branch->to);
    g_free(branch);
}

Commits *commits_new(const Project *project, gint64 started)
{
    Commits made = {project, started, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, branch_free)};
    return g_memdup2(&made, sizeof made);
}

void commits_free(Commits *commits)
{
    g_hash_table_unref(commits->branches);
    g_free(commits);
}

/* A new branch has no old tip to count from. Its commits are the recent ones that no other branch has. */
static guint count_run(const Commits *commits, const char *name, const Branch *branch)
{
    if (!branch->to || !commits->project->git_dir)
        return 0;
    g_autofree char *since =
        g_strdup_printf("--max-age=%" G_GINT64_FORMAT, commits->started / G_USEC_PER_SEC);
    g_autofree char *itself = g_strconcat("--exclude=", refs_short(name), NULL);
    g_autoptr(Repo) host = repo_new(commits->project->git_dir, repo_plain_environment(), NULL);
    g_autofree char *count =
        repo_line(host, &(GitCall){.bounds.timeout_seconds = GIT_SECONDS},
                  branch->from ? GIT_ARGS("rev-list", "--count", branch->to, "--not", branch->from, "--")
                               : GIT_ARGS("rev-list", "--count", since, branch->to, "--not", itself,
                                          "--branches", "--"),
                  NULL);
    return count ? (guint)g_ascii_strtoull(count, NULL, 10) : 0;
}

void commits_note(Commits *commits, const Record *ref)
{
    if (!refs_is_name(ref->path) || !refs_is_branch(ref->path) || (ref->from && !refs_is_id(ref->from)) ||
        (ref->to && !refs_is_id(ref->to)))
        return;
    Branch *branch = g_hash_table_lookup(commits->branches, ref->path);
    if (!branch) {
        branch = g_memdup2(&(Branch){.is_new = !ref->from}, sizeof *branch);
        g_hash_table_insert(commits->branches, g_strdup(ref->path), branch);
    }
    if (g_strcmp0(branch->to, ref->from) != 0) {
        branch->earlier += count_run(commits, ref->path, branch);
        g_free(branch->from);
        branch->from = g_strdup(ref->from);
    }
    g_free(branch->to);
    branch->to = g_strdup(ref->to);
}

char *commits_describe(Commits *commits)
{
    g_autoptr(GPtrArray) names = name_list_sorted(commits->branches);
    GString *text = g_string_new(NULL);
    guint moved = 0;
    for (guint i = 0; i < names->len; i++) {
        const Branch *branch = g_hash_table_lookup(commits->branches, names->pdata[i]);
        if ((g_strcmp0(branch->from, branch->to) == 0 && branch->earlier == 0) || moved++ >= BRANCHES_SHOWN)
            continue;
        g_autofree char *name = text_visible_short(refs_short(names->pdata[i]), 48);
        guint count = branch->to ? branch->earlier + count_run(commits, names->pdata[i], branch) : 0;
        g_string_append(text, text->len ? ", " : "");
        if (count > 0)
            g_string_append_printf(text, "%u on %s%s", count, name, branch->is_new ? " (new)" : "");
        else
            g_string_append_printf(text, "%s %s", name,
                                   !branch->to      ? "deleted"
                                   : branch->is_new ? "created"
                                                    : "moved");
    }
    if (moved > BRANCHES_SHOWN)
        g_string_append_printf(text, " and %u more", moved - BRANCHES_SHOWN);
    return g_string_free(text, moved == 0);
}
