#include "jaild/git/round.h"
#include "jaild/git/vet.h"

void round_shelve_refs(Round *round, const char *reason)
{
    g_autoptr(GPtrArray) names = refs_names(round->guest->refs, NULL);
    for (guint i = 0; i < names->len; i++) {
        const char *name = names->pdata[i];
        if ((refs_is_branch(name) || g_str_has_prefix(name, "refs/tags/")) &&
            !round_host_reaches(round, refs_get(round->guest->refs, name)))
            round_hold(round, name, reason);
    }
}

/* The command is offered only for a stash that is safe to apply. */
static char *describe_stash(const Home *home, const char *id, const char *place)
{
    g_autoptr(GError) objection = NULL;
    if (!home->is_rescue && vet_stash(home->stores, home->rules, id, &objection))
        return g_strdup_printf("the jail left a stash: `git stash apply %s`", place);
    return g_strdup_printf("the jail left a stash at %s; read it before you apply it%s%s", place,
                           objection ? ", because " : "", objection ? objection->message : "");
}

static char *describe_detached(const Home *home, const char *id, const char *place)
{
    return g_strdup_printf("the jail left commits that are on no branch: `git log %s`", place);
}

/* Each is shelved under `folder` for as long as the guest has it. */
static void shelve_loose(Round *round, const char *folder, Ids *ids,
                         char *(*describe)(const Home *home, const char *id, const char *place))
{
    Home *home = round->home;
    g_autoptr(GPtrArray) sorted = refs_names(ids, NULL);
    for (guint i = 0; i < sorted->len; i++) {
        const char *id = sorted->pdata[i];
        g_autofree char *name = g_strdup_printf("%s%.12s", folder, id);
        const char *place = round_host_reaches(round, id) ? NULL : round_shelve(round, name, id);
        const char *known = refs_get(home->notices, name);
        g_autofree char *sentence = !place ? NULL : known ? g_strdup(known) : describe(home, id, place);
        if (sentence)
            round_notify(round, name, sentence);
    }
    g_autoptr(GPtrArray) shelved = refs_names(shelf_contents(home->shelf), NULL);
    for (guint i = 0; i < shelved->len; i++) {
        const char *name = shelved->pdata[i];
        if (!g_str_has_prefix(name, folder) || refs_get(round->notices, name))
            continue;
        /* A new repository does not know what the one before it held. */
        if (round->guest->is_replaced)
            refs_set(round->notices, name, refs_get(home->notices, name));
        else
            shelf_drop(home->shelf, name);
    }
}

/* A round may fall between the two halves of a branch's renaming. */
static void drop_deleted_that_came_back(const Round *round)
{
    Refs *contents = shelf_contents(round->home->shelf);
    g_autoptr(GPtrArray) shelved = refs_names(contents, NULL);
    for (guint i = 0; i < shelved->len; i++)
        if (g_str_has_prefix(shelved->pdata[i], "deleted/") &&
            round_host_reaches(round, refs_get(contents, shelved->pdata[i])))
            shelf_drop(round->home->shelf, shelved->pdata[i]);
}

void round_shelve_loose_commits(Round *round)
{
    GuestState *guest = round->guest;
    drop_deleted_that_came_back(round);
    /* A deleted ref has no reflog. */
    g_autoptr(GPtrArray) tips = refs_names(round->deleted_tips, NULL);
    for (guint i = 0; i < tips->len; i++) {
        g_autofree char *name = g_strdup_printf("deleted/%.12s", (char *)tips->pdata[i]);
        if (!round_host_reaches(round, tips->pdata[i]))
            round_shelve(round, name, tips->pdata[i]);
    }
    ids_add(guest->detached, refs_get(guest->refs, "HEAD"));
    shelve_loose(round, "stash/", guest->stashes, describe_stash);
    shelve_loose(round, "detached/", guest->detached, describe_detached);
    if (guest->unfinished && g_atomic_int_get(&round->home->guest_is_gone)) {
        g_autofree char *sentence =
            g_strdup_printf("the jail ended in the middle of a %s, which does not carry over. The worktree "
                            "has its half-done files; "
                            "set them aside with `git stash --include-untracked`, and start it again",
                            guest->unfinished);
        round_notify(round, "unfinished", sentence);
    }
}
