/* What a guard needs so that nothing is lost. A jail whose worktree is thrown away has none. */
#pragma once

#include "jaild/guard/ledger.h"
#include "jaild/policy/policy.h"

typedef struct {
    Daemon *daemon;
    JournalWriter *journal;
    IgnoreHistory *ignores;
    InGit *git;
    Ledger *ledger;
    struct DeleteGate *deletes;
    int has_told_ignores, has_told_refusal;
} Keeper;

typedef struct {
    int door;
    char *journal, *ignores; /* a folder and a file */
    gint64 journal_size;
    char *deletes; /* as for `[files] delete` */
} KeeperOptions;

Keeper *keeper_new(const Store *worktree, const KeeperOptions *options, GError **error);
void keeper_free(Keeper *keeper);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Keeper, keeper_free)
