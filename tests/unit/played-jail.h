/* A jail with no VM: a worktree and a journal in the scratch folder, changed by shell commands. */
#pragma once

#include "audit-db/audit.h"
#include "jaild/journal/by-host.h"
#include "jaild/journal/catalogue.h"
#include "tests/unit/scratch-folder.h"

#define USERS_ONLY_COPY (RECORD_FOREIGN | RECORD_ONLY_COPY)
#define USERS_IN_GIT (RECORD_FOREIGN | RECORD_IN_GIT)

typedef struct {
    Journal *journal;
    JournalWriter *writer;
    Store *worktree;
} PlayedJail;

/* Its name is `id` up to the dot. The worktree is "shop", and is made if need be. */
PlayedJail played_start(const char *id);
void played_clear(PlayedJail *jail);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PlayedJail, played_clear)

/* Runs a script in the worktree, with no record, and returns its output. That lasts until the next call. */
const char *played_shell(const char *script);

/* Runs a script between a BEFORE and an AFTER of `path`. */
void played_change(const PlayedJail *jail, const char *path, RecordFlags flags, const char *script);

void played_move(const PlayedJail *jail, const char *from, const char *to, RecordFlags flags);
void played_delete(const PlayedJail *jail, const char *path, RecordFlags flags);

/* The audit log in the state folder. */
Audit *played_audit(void);

/* Empties the worktree's mailbox. The text lasts until the next call. */
const char *played_mail(void);
