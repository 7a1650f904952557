/* The single changes that an undo is made of. Each is journalled first, acts on a name in a folder that was
 * reached through no symlink, and opens the folders on its way until editor_finish(). An `int` result is zero
 * or a negated errno. */
#pragma once

#include "jaild/journal/present.h"

/* What is at a path is not what the plan saw. */
#define EDIT_CHANGED (-ESTALE)

typedef struct Editor Editor;

Editor *editor_new(Present *present, JournalWriter *writer);

/* Gives folders their modes, calling `failed` for each that cannot have it, and frees the editor. */
void editor_finish(Editor *editor, void (*failed)(const char *path, int result, gpointer data),
                   gpointer data);

/* Opens the way to `path`. */
int editor_reach(Editor *editor, const char *path);

/* These make a file in the stage, a folder out of any guest's reach, and set `*staged` to its path. */
int editor_stage_live(Editor *editor, Spot *spot, bool moves, char **staged);
int editor_stage_link_to_kept(Editor *editor, const HistoryFile *file, char **staged);
/* A new one, as it was then: a copy from the journal, a symlink, a FIFO or a socket. */
int editor_stage_new(Editor *editor, const Spot *spot, char **staged);

/* Another name in the stage for a file that is there. */
int editor_stage_again(Editor *editor, const char *source, char **staged);

/* For one that found no place, and is not the only name of a file of the worktree's. */
void editor_discard(Editor *editor, const char *staged);

/* These keep the bytes that would be lost. */
int editor_place(Editor *editor, const char *staged, Spot *spot);
int editor_remove(Editor *editor, Spot *spot);

/* The mode is set at the end. */
int editor_restore_folder(Editor *editor, const Spot *spot);

/* For the regular file `seen`. */
int editor_restore_attributes(Editor *editor, const Spot *spot, const FileState *seen, bool keeps_time);
