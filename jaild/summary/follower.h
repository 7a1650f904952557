/* Follows one jail's journal in a thread of its own: for the audit log's deletes, the notification of them,
 * and the summary. The steps block, and run in this order. */
#pragma once

#include "audit-db/audit.h"
#include "jaild/folder.h"
#include "jaild/journal/catalogue.h"

typedef struct Follower Follower;

/* Before the jail's first command. All are borrowed until follower_free(). */
Follower *follower_start(const Journal *journal, const JailFolder *folder, Audit *audit,
                         const char *const *environment);

/* Once the guest is stopped, and while its git directory is still in place. */
void follower_stop(Follower *follower);

/* Once the commits are home. Seals the journal, and adds the summary to `notices`. */
void follower_finish(Follower *follower, GPtrArray *notices);

/* Once the guard is surely dead, which the steps before do not wait for. */
void follower_free(Follower *follower);

/* Does the same for each journal whose daemon died. The summaries go to the mailbox. */
void follower_recover_all(Audit *audit);
