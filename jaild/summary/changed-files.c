#include "jaild/summary/changed-files.h"

#include <string.h>

#include "common/files.h"
#include "common/name-list.h"
#include "jaild/api/bounded-json.h"
#include "jaild/journal/kept.h"
#include "jaild/policy/runnable.h"

#define NAMES_SHOWN 5
#define MANIFEST_LIMIT ((size_t)1 << 20)
/* The user waits for their prompt. After this, a file that was rewritten counts as changed unseen. */
#define READING_TIME (300 * G_TIME_SPAN_MILLISECOND)
#define LARGEST_COMPARED ((gint64)32 << 20)

typedef struct {
    const Journal *journal;
    PathRules *rules, *runnable; /* NULL if they cannot be read */
    gint64 deadline;
} Survey;

static bool is_file(const FileState *state)
{
    return state->mode && !S_ISDIR(state->mode);
}

/* A checkout there and back, or a stash and its pop, writes every file anew. */
static bool has_changed(const Survey *survey, const HistoryPath *entry)
{
    const HistoryFile *file = entry->then_file;
    if (entry->change != HISTORY_MODIFIED || !file || entry->then.mode != entry->left.mode ||
        entry->then.size != entry->left.size)
        return entry->change != HISTORY_UNCHANGED;
    if (!file->content)
        return file != entry->left_file || file->is_lost || file->is_brief;
    return entry->then.size > LARGEST_COMPARED || g_get_monotonic_time() > survey->deadline ||
           !kept_is_in_worktree(survey->journal, file->content, entry->path);
}

/* "" if it has none, and NULL if it cannot be read. */
static char *read_scripts(const char *folder, const char *path)
{
    g_autofree char *untrusted_text = files_read_beneath(folder, path, MANIFEST_LIMIT);
    g_autoptr(JsonNode) top =
        untrusted_text ? bounded_json_parse(untrusted_text, strlen(untrusted_text)) : NULL;
    if (!top || !JSON_NODE_HOLDS_OBJECT(top))
        return NULL;
    JsonNode *scripts = json_object_get_member(json_node_get_object(top), "scripts");
    return scripts ? json_to_string(scripts, FALSE) : g_strdup("");
}

static bool has_other_scripts(const Survey *survey, const HistoryPath *entry)
{
    const char *content = entry->then_file ? entry->then_file->content : NULL;
    if (g_get_monotonic_time() > survey->deadline || (entry->then.mode && !content))
        return true;
    g_autofree char *kept = g_build_filename(JOURNAL_CONTENT, content, NULL);
    g_autofree char *old = content ? read_scripts(survey->journal->path, kept) : g_strdup("");
    g_autofree char *new = read_scripts(survey->journal->project.worktree, entry->path);
    return !old || !new || strcmp(old, new) != 0;
}

static bool may_be_run(const Survey *survey, const HistoryPath *entry)
{
    /* A build makes many of these. One that was there before or lies at the top is the user's to know of, all
     * the more as `git status` will not show it. */
    bool is_ignored = entry->flags & RECORD_IGNORED;
    const char *slash = strrchr(entry->path, '/');
    if (!is_file(&entry->left) || (is_ignored && slash && !entry->then.mode))
        return false;
    bool is_executable = S_ISREG(entry->left.mode) && entry->left.mode & S_IXUSR;
    if (!is_executable && !(survey->runnable && runnable_covers(survey->runnable, entry->path)))
        return false;
    if (survey->rules && path_rules_is_vendored(survey->rules, entry->path))
        return false;
    return is_executable || !g_str_equal(slash ? slash + 1 : entry->path, "package.json") ||
           has_other_scripts(survey, entry);
}

static guint depth_of(const char *path)
{
    guint depth = 0;
    for (; *path; path++)
        depth += *path == '/';
    return depth;
}

/* What lies near the top is likeliest to be run, and must not be buried by a folder that sorts first. */
static int compare_depths(gconstpointer first, gconstpointer second)
{
    return (int)depth_of(*(char *const *)first) - (int)depth_of(*(char *const *)second);
}

/* A file goes by the name that the user knew, whatever it was moved to first. */
static GHashTable *name_lost(const JournalHistory *history, GHashTable *lost)
{
    GHashTable *paths = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < history->paths->len; i++) {
        HistoryPath *entry = history->paths->pdata[i];
        if (g_hash_table_remove(lost, &entry->then))
            g_hash_table_add(paths, entry->path);
    }
    GHashTableIter each;
    g_hash_table_iter_init(&each, lost);
    for (gpointer path; g_hash_table_iter_next(&each, NULL, &path);)
        if (path)
            g_hash_table_add(paths, path);
    return paths;
}

static char *describe_lost(const Survey *survey, const JournalHistory *history, GHashTable *lost)
{
    g_autoptr(GHashTable) named = name_lost(history, lost);
    g_autoptr(GPtrArray) paths = name_list_sorted(named);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < paths->len; i++) {
        const char *path = paths->pdata[i];
        const HistoryPath *entry = journal_history_path(history, path);
        const FileState *left = !entry ? NULL : entry->renamed_to ? &entry->renamed_to->left : &entry->left;
        const char *fate = !left || !left->mode ? "deleted" : left->size == 0 ? "emptied" : "replaced";
        if (!entry || has_changed(survey, entry))
            g_ptr_array_add(names, g_strdup_printf("%s (%s)", path, fate));
    }
    return names->len ? name_list_join(names, NAMES_SHOWN, names->len) : NULL;
}

ChangedFiles changed_files_describe(const Journal *journal, const JournalHistory *history, GHashTable *lost)
{
    if (history->paths->len == 0 && g_hash_table_size(lost) == 0)
        return (ChangedFiles){NULL};
    g_autoptr(PathRules) rules = journal_history_rules(journal, NULL);
    g_autoptr(PathRules) runnable = runnable_load(NULL);
    Survey survey = {journal, rules, runnable, g_get_monotonic_time() + READING_TIME};
    ChangedFiles files = {.lost = describe_lost(&survey, history, lost)};

    g_autoptr(GPtrArray) names = g_ptr_array_new();
    guint added = 0, changed = 0, renamed = 0, deleted = 0, ignored = 0;
    for (guint i = 0; i < history->paths->len; i++) {
        const HistoryPath *entry = history->paths->pdata[i];
        bool is_ignored = entry->flags & RECORD_IGNORED;
        bool was_file = is_file(&entry->then);
        bool is_moved = entry->renamed_to && is_ignored == !!(entry->renamed_to->flags & RECORD_IGNORED);
        if ((!was_file && !is_file(&entry->left)) || is_moved || !has_changed(&survey, entry))
            continue;
        if (is_ignored)
            ignored++;
        else if (entry->renamed_from && !(entry->renamed_from->flags & RECORD_IGNORED))
            renamed++;
        else
            ++*(!was_file ? &added : is_file(&entry->left) ? &changed : &deleted);
        if (may_be_run(&survey, entry))
            g_ptr_array_add(names, entry->path);
    }
    GString *counts = g_string_new(NULL);
    name_list_add_count(counts, added, "added");
    name_list_add_count(counts, changed, "changed");
    name_list_add_count(counts, renamed, "renamed");
    name_list_add_count(counts, deleted, "deleted");
    if (ignored > 0)
        g_string_append_printf(counts, "%s%u that git ignores", counts->len ? ", and " : "", ignored);
    files.counts = g_string_free(counts, counts->len == 0);
    g_ptr_array_sort(names, compare_depths);
    files.runnable = names->len ? name_list_join(names, NAMES_SHOWN, names->len) : NULL;
    return files;
}

void changed_files_clear(ChangedFiles *files)
{
    g_free(files->counts);
    g_free(files->runnable);
    g_free(files->lost);
}
