/* The journal's records around each change to the worktree. If the BEFORE cannot be written, the change must
 * not be made. Every call needs the names lock, and does nothing for another store or a jail that has no
 * journal. */
#pragma once

#include "jaild/guard/view.h"

typedef enum {
    INTENT_NAME,       /* the path gains a file, or its file moves or gains a name */
    INTENT_ATTRIBUTES, /* this and the next two need the node's content lock */
    INTENT_WRITE,
    INTENT_EMPTY,
    INTENT_REPLACE,
    INTENT_DELETE,
} Intent;

/* A change that has its BEFORE. */
typedef struct {
    const char *path; /* borrowed; NULL if nothing is journalled */
    Intent intent;
    Standing standing;
    RecordFlags flags;
    ContentName content;
    bool is_linked; /* the file itself is in the journal, and so must not change again */
} Noted;

int journalling_before(View *view, const Store *store, const char *path, Intent intent, Noted *noted);

/* `result` is that of the change, and is returned. */
int journalling_after(View *view, const Noted *noted, int result);

/* The guest has made a new file at a path that was noted, or is about to move it there. */
void journalling_adopt(View *view, const FileStatus *status);

/* The AFTER for a file that was written, which is at `path`. */
void journalling_close(View *view, const char *path);

/* The file that has taken the place of `id`, which the guest moved aside as some editors do; or
 * ENOENT. */
int journalling_find_successor(View *view, const FileId *id);
