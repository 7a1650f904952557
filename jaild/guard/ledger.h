/* What the guard remembers of each worktree file that the guest has touched: how it left it, and whose work
 * is in it. That follows the file, so no rename or link makes an only copy look like something else. Safe to
 * use from any thread. A descriptor may be an O_PATH. */
#pragma once

#include "jaild/guard/in-git.h"
#include "jaild/guard/store.h"
#include "jaild/policy/ignore-history.h"

/* A version that stood for less is not kept, and a file that is being written gets a record this often. */
#define LEDGER_MOMENT G_TIME_SPAN_SECOND

typedef struct Ledger Ledger;

typedef struct {
    FileStatus status;
    FileState state;   /* as it is, or from ledger_leave() as the guest left it */
    bool is_foreign;   /* as RECORD_FOREIGN */
    bool is_users;     /* its bytes are not the guest's, and not in the journal */
    bool was_kept;     /* an earlier version is in the journal, or it is the guest's own */
    bool is_ignored;   /* under every name that it was seen with */
    gint64 rested;     /* since the guest last wrote it */
    RecordFlags worth; /* RECORD_ONLY_COPY, RECORD_IN_GIT, RECORD_IGNORED, or none for the guest's own */
} Standing;

Ledger *ledger_new(const Store *worktree, const IgnoreHistory *ignores, InGit *git);
void ledger_free(Ledger *ledger);

/* The worth of a file that `is_users` is left to ledger_judge(). */
int ledger_look(Ledger *ledger, int fd, const char *path, Standing *standing);
void ledger_judge(Ledger *ledger, int fd, Standing *standing);

/* A BEFORE has been written for the file as it stands. It `is_kept` if its bytes are now the journal's care.
 */
void ledger_enter(Ledger *ledger, const Standing *standing, bool is_kept);

/* The guest has made this file. */
void ledger_adopt(Ledger *ledger, const FileStatus *status);

/* For an AFTER. If the guest has `altered` the file, it is as the guest left it now. */
int ledger_leave(Ledger *ledger, int fd, bool altered, Standing *standing);

/* Around each change of bytes. False if the change needs a BEFORE first, and a second call after that. */
bool ledger_begin_write(Ledger *ledger, int fd, bool is_entered);
void ledger_end_write(Ledger *ledger, int fd);
bool ledger_owes_after(Ledger *ledger, const FileId *id);

/* The path that the guest last moved the file from. The result may be NULL. */
void ledger_note_move(Ledger *ledger, const FileId *id, const char *from);
char *ledger_previous_path(Ledger *ledger, const FileId *id);

/* The file at `fd` has taken the place of one of this worth, as when an editor saves. */
void ledger_bequeath(Ledger *ledger, int fd, RecordFlags worth);

void ledger_forget(Ledger *ledger, const FileId *id);
