/* One line of a journal's log. docs/undo.md describes the format.
 *
 * Each change to a path is a BEFORE, written first, and an AFTER, which a crash can leave out and which
 * repeats the BEFORE if the change failed. A rename changes two paths, and a folder's changes every path
 * below it. A file that is being written gets its AFTER when it is closed, and until then a new BEFORE with
 * each write that comes more than a second after the last record.
 *
 * Content belongs to a file, not to a path. A BEFORE that has none means that the file's bytes are those of
 * its next BEFORE, at any path, or else those that it has in the worktree now. */
#pragma once

#include "common/base.h"

#include <sys/stat.h>

typedef enum {
    RECORD_BEFORE,
    RECORD_AFTER,
    RECORD_REF, /* the host's repository followed the jail */
} RecordKind;

typedef enum {
    /* Not as a change in this journal left it: seen for the first time, or changed on the host since. */
    RECORD_FOREIGN = 1 << 0,
    RECORD_ONLY_COPY = 1 << 1, /* it holds, or once held, work of the user's that git did not have */
    RECORD_IN_GIT = 1 << 2,    /* git had what it held when the jail first changed it */
    RECORD_IGNORED = 1 << 3,
    RECORD_ERASED = 1 << 4,     /* the change empties or replaces it */
    RECORD_LAST_NAME = 1 << 5,  /* it ceases to exist, and a later file may have its identity */
    RECORD_DELETED = 1 << 6,    /* on both records of a deletion, but on the AFTER only if that succeeded */
    RECORD_LINKED_OUT = 1 << 7, /* it has a hidden name, or one outside the worktree: never show its bytes */
    RECORD_BRIEF = 1 << 8,      /* its bytes change, and were not kept as they had stood for under a second */
    RECORD_NOT_KEPT = 1 << 9,   /* its bytes change, and were not kept as they are ignored or too large */
    RECORD_BY_UNDO = 1 << 10,
} RecordFlags;

/* The device is left out, as its number need not outlast a reboot. `birth` is 0 where it is not known. */
typedef struct {
    mode_t mode; /* with the type; 0: there is nothing at the path */
    guint64 inode;
    gint64 birth; /* in microseconds */
    gint64 size;
    gint64 modified; /* in nanoseconds */
} FileState;

typedef struct {
    RecordKind kind;
    gint64 time; /* microseconds since the epoch */
    char *path;  /* in the worktree; for a REF, a full ref name, "HEAD" or "index" */
    FileState state;
    RecordFlags flags;
    char *content;   /* of a regular file: a name in the journal's `content` folder, or NULL */
    char *target;    /* of a symlink, or NULL */
    char *from, *to; /* of a REF: an object id, for HEAD also a ref name; NULL for none */
} Record;

void record_clear(Record *record);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Record, record_clear)

/* With a line feed at both ends, so that a line that a full disk cut short spoils no other. */
char *record_format(const Record *record);

/* False for a line that is not a whole record, or whose path or content could lead out of its folder. */
bool record_parse(const char *untrusted_line, Record *record);

/* Calls `visit` for each record from `*offset` on in the file `log`, and moves `*offset` past them. */
typedef void (*RecordVisitor)(const Record *record, gpointer data);
bool record_read_all(const char *log, gint64 *offset, RecordVisitor visit, gpointer data, GError **error);
