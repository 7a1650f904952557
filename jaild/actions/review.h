/* The part of an action's prompt that says what changed. It reads only the frozen copy. */
#pragma once

#include "jaild/actions/history.h"

#define REVIEW_FILES_LISTED 40
#define REVIEW_FILE_BYTES ((size_t)256 * 1024)

typedef struct {
    const char *command;
    Snapshot *snapshot;
    Manifest *before;
    const char *since;      /* completes "3 files changed ..." */
    const History *history; /* or NULL */
    const PathRules *rules;
    const char *scratch;  /* a folder to work in */
    const char *worktree; /* where the command will see the copy */
    bool is_first;        /* `before` is not from an approval */
} ReviewSubject;

/* Appends lines that are safe to show. Blocks. */
bool review_changes(const ReviewSubject *subject, GString *text, guint *changed, GError **error);

/* Puts in the snapshot's manifest the content of small files that git does not have, for the next review. */
bool review_keep_content(const ReviewSubject *subject, GError **error);
