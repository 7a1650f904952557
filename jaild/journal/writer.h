/* Adds to a journal: records to its `log`, and old bytes to its `content` folder. Safe to use from any
 * thread, and from several processes. An `int` result is zero or a negated errno. */
#pragma once

#include "jaild/journal/record.h"

#define JOURNAL_LOG "log"
#define JOURNAL_CONTENT "content"
#define JOURNAL_NO_LIMIT G_MAXINT64

typedef struct JournalWriter JournalWriter;

typedef struct {
    char text[24];
} ContentName;

/* `limit` bounds what this writer adds to the disk; past it, a BEFORE or a copy fails with EDQUOT. */
JournalWriter *writer_open(const char *folder, gint64 limit, GError **error);
void writer_free(JournalWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JournalWriter, writer_free)

/* The record's time is the writer's to choose. */
int writer_append(JournalWriter *writer, const Record *record);

/* A name that is not in use. */
ContentName writer_name_content(void);

/* Keeps the bytes of the regular file `fd`, which may be an O_PATH, by reflink where that works. */
int writer_copy(JournalWriter *writer, int fd, const ContentName *name);

/* Keeps the file at `path` beneath `worktree` by a hard link. Only for one that is about to lose that name.
 */
int writer_link(JournalWriter *writer, int worktree, const char *path, guint64 inode,
                const ContentName *name);

/* For a link whose file stays in the worktree after all: makes it a copy, even past the limit, or failing
 * that removes it. */
void writer_detach(JournalWriter *writer, const char *content);

/* Waits until the log, and that content if it is not NULL, would outlast a power cut. */
int writer_sync(JournalWriter *writer, const char *content);

/* Whether there is room for `bytes` that need not be kept, which may take half of the limit. */
bool writer_can_spare(JournalWriter *writer, gint64 bytes);

/* Counts bytes against the limit that were kept by a link, and would otherwise have been freed. */
void writer_charge(JournalWriter *writer, gint64 bytes);

/* Whether a BEFORE would be refused. */
bool writer_is_full(JournalWriter *writer);
