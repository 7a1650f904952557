#include "tests/unit/played-jail.h"

#include <stdio.h>

#include "common/dirs.h"
#include "jaild/mailbox.h"

PlayedJail played_start(const char *id)
{
    g_autofree char *here = g_get_current_dir();
    g_autofree char *worktree = g_build_filename(here, "shop", NULL);
    g_autofree char *git_dir = g_build_filename(worktree, ".git", NULL);
    g_autofree char *name = g_strndup(id, strcspn(id, "."));
    g_setenv("XDG_CONFIG_HOME", here, TRUE);
    mkdir(worktree, 0755);
    Journal *journal = journal_create(id, name, &(Project){worktree, worktree, git_dir, git_dir}, NULL);
    assert_non_null(journal);
    return (PlayedJail){journal, writer_open(journal->path, JOURNAL_NO_LIMIT, NULL),
                        store_new(worktree, NULL, 0, NULL)};
}

void played_clear(PlayedJail *jail)
{
    g_clear_pointer(&jail->journal, journal_free);
    g_clear_pointer(&jail->writer, writer_free);
    g_clear_pointer(&jail->worktree, store_free);
}

const char *played_shell(const char *script)
{
    static char *output;
    g_clear_pointer(&output, g_free);
    mkdir("shop", 0755);
    int status = -1;
    g_spawn_sync("shop", (char *[]){"/bin/sh", "-ec", (char *)script, NULL}, NULL, G_SPAWN_DEFAULT, NULL,
                 NULL, &output, NULL, &status, NULL);
    assert_int_equal(status, 0);
    return g_strchomp(output);
}

void played_change(const PlayedJail *jail, const char *path, RecordFlags flags, const char *script)
{
    assert_int_equal(by_host_note_before(jail->writer, jail->worktree, path, flags, true), 0);
    played_shell(script);
    assert_int_equal(by_host_note_after(jail->writer, jail->worktree, path, flags & ~RECORD_FOREIGN), 0);
}

void played_move(const PlayedJail *jail, const char *from, const char *to, RecordFlags flags)
{
    by_host_note_before(jail->writer, jail->worktree, from, flags, false);
    by_host_note_before(jail->writer, jail->worktree, to, 0, true);
    assert_int_equal(renameat(jail->worktree->fd, from, jail->worktree->fd, to), 0);
    by_host_note_after(jail->writer, jail->worktree, from, 0);
    by_host_note_after(jail->writer, jail->worktree, to, 0);
}

void played_delete(const PlayedJail *jail, const char *path, RecordFlags flags)
{
    int top = jail->worktree->fd;
    by_host_note_before(jail->writer, jail->worktree, path, flags | RECORD_DELETED | RECORD_LAST_NAME, true);
    assert_true(unlinkat(top, path, 0) == 0 || unlinkat(top, path, AT_REMOVEDIR) == 0);
    by_host_note_after(jail->writer, jail->worktree, path, RECORD_DELETED);
}

Audit *played_audit(void)
{
    g_autofree char *path = dirs_state("audit.db", NULL);
    return audit_open(path, NULL);
}

const char *played_mail(void)
{
    static char *text;
    g_free(text);
    g_autofree char *worktree = g_canonicalize_filename("shop", NULL);
    g_autoptr(GPtrArray) notices = g_ptr_array_new_with_free_func(g_free);
    mailbox_collect(worktree, notices);
    g_ptr_array_add(notices, NULL);
    return text = g_strjoinv("\n", (GStrv)notices->pdata);
}
