/* Differences between trees, or between a tree and an index, path by path. */
#pragma once

#include "jaild/git/repo.h"

#define MODE_ABSENT 0
#define MODE_FILE 0100644
#define MODE_PROGRAM 0100755
#define MODE_LINK 0120000
#define MODE_SUBMODULE 0160000

typedef struct {
    unsigned mode;
    char id[65];
} Entry;

typedef struct {
    Entry before, after;
    bool is_unmerged;
} Change;

/* Path to Change. */
typedef GHashTable Changes;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Changes, g_hash_table_unref)

Changes *changes_new(void);
Changes *changes_between(const Repo *repo, const char *before, const char *after, GError **error);

/* From `tree` to the repository's index. */
Changes *changes_staged(const Repo *repo, const GitCall *call, const char *tree, GError **error);

/* Visits what each commit in `range` changes, until a visitor fails. */
typedef bool (*ChangeVisitor)(const char *path, const Change *change, gpointer data, GError **error);
bool changes_visit_commits(const Repo *repo, const GString *range, ChangeVisitor visit, gpointer data,
                           GError **error);

/* Adds a record for `git update-index -z --index-info` that sets `path` to `entry`. */
void changes_add_index_info(GString *input, const char *path, const Entry *entry);

#define FOR_EACH_CHANGE(iterator, changes, path, change) \
    for (g_hash_table_iter_init(&(iterator), changes);   \
         g_hash_table_iter_next(&(iterator), (gpointer *)&(path), (gpointer *)&(change));)
