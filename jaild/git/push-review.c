#include "jaild/git/push-review.h"

#include <string.h>

#include "common/text.h"

#define COMMITS_A_LIST 100
#define LISTED_REFS 20

/* The most harmful first. */
typedef enum {
    DELETE,
    FORCE,
    CREATE,
    FAST_FORWARD,
    KINDS,
} Kind;

static const struct {
    const char *operation;
    const char *label;
} kinds[KINDS] = {
    [DELETE] = {"git.push.delete", "DELETE"},
    [FORCE] = {"git.push.forced", "FORCED UPDATE of"},
    [CREATE] = {"git.push.create", "Create"},
    [FAST_FORWARD] = {"git.push.fast-forward", "Fast-forward"},
};

typedef struct {
    const Update *update;
    Kind kind;
    guint64 added, dropped;
    GString *added_list, *dropped_list;
} Item;

static void item_clear(gpointer data)
{
    Item *item = data;
    g_string_free(item->added_list, TRUE);
    g_string_free(item->dropped_list, TRUE);
}

void push_review_free(PushReview *review)
{
    g_free(review->target);
    g_free(review->summary);
    g_free(review->detail);
    g_free(review);
}

static const char *plural(guint64 count)
{
    return count == 1 ? "" : "s";
}

/* Counts, and if `list` is given lists, the commits that `tip` reaches and `known` does not. */
static bool describe_commits(const Stores *stores, const char *tip, Ids *known, char sign, guint64 *count,
                             GString *list, GError **error)
{
    g_autoptr(Ids) tips = ids_new();
    ids_add(tips, tip);
    g_autoptr(GString) range = ids_range(tips, known);
    if (!range)
        return true;
    g_autofree char *total = repo_line(stores->quarantine, GIT_INPUT(range),
                                       GIT_ARGS("rev-list", "--count", "--ignore-missing", "--stdin"), error);
    *count = total ? g_ascii_strtoull(total, NULL, 10) : 0;
    if (!total || !list || *count == 0)
        return total != NULL;
    g_autoptr(GString) log = repo_output(stores->quarantine, GIT_INPUT(range),
                                         GIT_ARGS("log", "-z", "--format=%h %s (%an)", "--ignore-missing",
                                                  ("--max-count=" G_STRINGIFY(COMMITS_A_LIST)), "--stdin"),
                                         error);
    if (!log)
        return false;
    g_autoptr(GPtrArray) commits = repo_records(log, '\0');
    for (guint i = 0; i < MIN(commits->len, COMMITS_A_LIST); i++) {
        g_autofree char *line = text_visible_short(commits->pdata[i], 200);
        g_string_append_printf(list, "\n  %c %s", sign, line);
    }
    if (*count > COMMITS_A_LIST)
        g_string_append_printf(list, "\n  %c and %" G_GUINT64_FORMAT " older", sign, *count - COMMITS_A_LIST);
    return true;
}

static Kind kind_of(const Stores *stores, const Update *update)
{
    if (!update->new_id)
        return DELETE;
    if (!update->old_id)
        return CREATE;
    /* A tag is never meant to move. */
    return !g_str_has_prefix(update->ref, "refs/tags/") &&
                   refs_is_ancestor(stores->quarantine, update->old_id, update->new_id)
               ? FAST_FORWARD
               : FORCE;
}

/* The prompt speaks of commits, so anything else that would be published must be refused or shown. */
static bool describe_tip(const Stores *stores, Item *item, GError **error)
{
    const char *id = item->update->new_id;
    g_autofree char *peeled = id ? g_strconcat(id, "^{commit}", NULL) : NULL;
    g_autofree char *commit =
        id ? repo_line(stores->quarantine, GIT_PLAIN, GIT_ARGS("rev-parse", "--verify", peeled), NULL) : NULL;
    if (id && !commit)
        return fail(error, "refused: only commits, and tags of commits, can be pushed from a jail.");
    if (g_strcmp0(commit, id) == 0)
        return true;
    g_autofree char *tag = repo_line(stores->quarantine, GIT_PLAIN, GIT_ARGS("cat-file", "tag", id), error);
    if (!tag)
        return false;
    if (!g_str_has_prefix(tag, "object ") || !g_str_has_prefix(tag + strlen("object "), commit))
        return fail(error, "refused: a tag of a tag cannot be pushed from a jail.");
    const char *message = strstr(tag, "\n\n");
    g_autofree char *shown = text_visible_short(message ? message + 2 : "", 200);
    g_string_append_printf(item->added_list, "\n  + tag of %.7s, %zu bytes: %s", commit, strlen(tag), shown);
    return true;
}

/* An existing ref is compared with itself; a new or deleted one, with the remote's other branches. */
static bool measure(const Stores *stores, Item *item, Refs *listing, bool lists, GError **error)
{
    const Update *update = item->update;
    g_autoptr(Ids) before = ids_new();
    g_autoptr(Ids) after = ids_new();
    ids_add(before, update->old_id);
    ids_add(after, update->new_id);
    if (item->kind == CREATE || item->kind == DELETE) {
        GHashTableIter iterator;
        gpointer name, id;
        for (g_hash_table_iter_init(&iterator, listing); g_hash_table_iter_next(&iterator, &name, &id);)
            if (refs_is_branch(name) && strcmp(name, update->ref) != 0)
                ids_add(item->kind == CREATE ? before : after, id);
    }
    return describe_tip(stores, item, error) &&
           describe_commits(stores, update->new_id, before, '+', &item->added,
                            lists ? item->added_list : NULL, error) &&
           describe_commits(stores, item->kind == FAST_FORWARD ? NULL : update->old_id, after, '-',
                            &item->dropped, lists ? item->dropped_list : NULL, error);
}

static void append_headline(GString *text, const Item *item)
{
    g_autofree char *name = text_visible(refs_short(item->update->ref));
    g_string_append_printf(text, "\n%s %s%s", kinds[item->kind].label,
                           refs_is_branch(item->update->ref) ? "branch " : "", name);
    if (item->kind == FORCE || item->kind == DELETE)
        g_string_append_printf(text, ": drops %" G_GUINT64_FORMAT " commit%s", item->dropped,
                               plural(item->dropped));
    if (item->kind != DELETE)
        g_string_append_printf(text, "%s adds %" G_GUINT64_FORMAT " commit%s",
                               item->kind == FORCE ? "," : ":", item->added, plural(item->added));
}

static char *write_detail(const Request *request, const GArray *items, const char *identity)
{
    g_autofree char *place =
        g_strdup_printf("To %s (%s)", request->endpoint->remote, request->endpoint->public_url);
    g_autofree char *shown_place = text_visible(place);
    g_autofree char *shown_identity = text_visible_short(identity, 200);
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%s\nUsing %s", shown_place, shown_identity);
    /* Every ref comes before any commit, so that a long list cannot push one out of a notification. */
    for (guint i = 0; i < items->len; i++)
        append_headline(text, &g_array_index(items, Item, i));
    for (guint i = 0; i < items->len; i++) {
        const Item *item = &g_array_index(items, Item, i);
        g_autofree char *name = text_visible(refs_short(item->update->ref));
        if (items->len > 1 && item->dropped_list->len + item->added_list->len > 0)
            g_string_append_printf(text, "\nOn %s:", name);
        g_string_append(g_string_append(text, item->dropped_list->str), item->added_list->str);
    }
    return g_string_free(text, FALSE);
}

static char *write_summary(const GArray *items, const char *target)
{
    const Item *first = &g_array_index(items, Item, 0);
    guint counts[KINDS] = {0};
    for (guint i = 0; i < items->len; i++)
        counts[g_array_index(items, Item, i).kind]++;

    g_autofree char *shown = text_visible_short(target, 80);
    GString *text = g_string_new(NULL);
    if (first->kind == DELETE || first->kind == FORCE)
        g_string_printf(text, "%s %s", first->kind == DELETE ? "DELETE" : "FORCE PUSH to", shown);
    else
        g_string_printf(text, "Push %" G_GUINT64_FORMAT " commit%s to %s%s", first->added,
                        plural(first->added), first->kind == CREATE ? "new " : "", shown);
    counts[first->kind]--;
    if (counts[DELETE])
        g_string_append_printf(text, ", DELETE %u more", counts[DELETE]);
    if (counts[FORCE])
        g_string_append_printf(text, ", FORCE %u more", counts[FORCE]);
    if (counts[CREATE] + counts[FAST_FORWARD])
        g_string_append_printf(text, ", and push %u more ref%s", counts[CREATE] + counts[FAST_FORWARD],
                               plural(counts[CREATE] + counts[FAST_FORWARD]));
    return g_string_free(text, FALSE);
}

static int by_harm(gconstpointer one, gconstpointer other)
{
    return (int)((const Item *)one)->kind - (int)((const Item *)other)->kind;
}

PushReview *push_review_new(const Stores *stores, const Request *request, Refs *listing, const char *identity,
                            GError **error)
{
    g_autoptr(GArray) items = g_array_new(FALSE, FALSE, sizeof(Item));
    g_array_set_clear_func(items, item_clear);
    for (guint i = 0; i < request->updates->len; i++) {
        const Update *update = request->updates->pdata[i];
        Item item = {update, kind_of(stores, update), 0, 0, g_string_new(NULL), g_string_new(NULL)};
        g_array_append_val(items, item);
    }
    g_array_sort(items, by_harm);
    for (guint i = 0; i < items->len; i++)
        if (!measure(stores, &g_array_index(items, Item, i), listing, i < LISTED_REFS, error))
            return NULL;

    const Item *first = &g_array_index(items, Item, 0);
    g_autofree char *target = g_strjoin("/", request->endpoint->remote, refs_short(first->update->ref), NULL);
    PushReview review = {kinds[first->kind].operation, text_visible(target), write_summary(items, target),
                         write_detail(request, items, identity),
                         first->kind == DELETE || first->kind == FORCE};
    return g_memdup2(&review, sizeof review);
}
