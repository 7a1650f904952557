#include "jaild/guard/keeper.h"

#include "jaild/guard/delete-gate.h"

Keeper *keeper_new(const Store *worktree, const KeeperOptions *options, GError **error)
{
    if (options->door < 0 || !options->ignores || options->journal_size < 0) {
        fail(error, "--journal needs --door, --ignores and --journal-size");
        return NULL;
    }
    g_autoptr(Keeper) keeper = g_new0(Keeper, 1);
    g_autofree char *ignores = NULL;
    if (!g_file_get_contents(options->ignores, &ignores, NULL, error) ||
        !(keeper->journal = writer_open(options->journal, options->journal_size, error)) ||
        !(keeper->daemon = daemon_connect(options->door, error)))
        return NULL;
    keeper->ignores = ignore_history_from_text(ignores);
    keeper->git = in_git_new(keeper->daemon);
    keeper->ledger = ledger_new(worktree, keeper->ignores, keeper->git);
    keeper->deletes = delete_gate_new(g_strcmp0(options->deletes, "allow") == 0        ? DELETES_ALLOW
                                      : g_strcmp0(options->deletes, "always-ask") == 0 ? DELETES_ALWAYS_ASK
                                                                                       : DELETES_ASK);
    return g_steal_pointer(&keeper);
}

void keeper_free(Keeper *keeper)
{
    g_clear_pointer(&keeper->deletes, delete_gate_free);
    g_clear_pointer(&keeper->ledger, ledger_free);
    g_clear_pointer(&keeper->git, in_git_free);
    g_clear_pointer(&keeper->ignores, ignore_history_free);
    g_clear_pointer(&keeper->daemon, daemon_free);
    writer_free(keeper->journal);
    g_free(keeper);
}
