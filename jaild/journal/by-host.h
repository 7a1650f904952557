/* Journals a change that the host makes to the worktree: an approved write, or an undo. An `int` result is
 * zero or a negated errno. No symlink is followed. */
#pragma once

#include "jaild/guard/store.h"
#include "jaild/journal/writer.h"

FileState file_state_of(const FileStatus *status);

/* Fills the path, state and target of `record` from what is at `path`, which may be nothing. */
int by_host_describe(const Store *worktree, const char *path, Record *record);

/* The BEFORE has a copy of a regular file's bytes, if `keeps_content`. */
int by_host_note_before(JournalWriter *writer, const Store *worktree, const char *path, RecordFlags flags,
                        bool keeps_content);
int by_host_note_after(JournalWriter *writer, const Store *worktree, const char *path, RecordFlags flags);
