/* Holds the deletion of content that exists nowhere else until the user has answered.
 *
 * A program deletes one file at a time, so the prompt names those that it may go on to, and the answer holds
 * for just those, as they are then, while it keeps deleting. The guest's word on which program it is can only
 * choose what the user is shown, or end a burst early. */
#pragma once

#include "jaild/guard/view.h"

/* From delete_gate_admit(); no errno has this value. */
#define DELETE_MUST_ASK (-4096)

typedef struct DeleteGate DeleteGate;

DeleteGate *delete_gate_new(DeleteMode mode);
void delete_gate_free(DeleteGate *gate);

/* Whether deleting the worktree's file `fd`, which is at `path`, needs an answer at all. */
bool delete_gate_guards(View *view, int fd, const char *path);

/* Zero, EPERM or DELETE_MUST_ASK. Needs the names lock. */
int delete_gate_admit(View *view, int fd, const char *path);

/* Waits, and so must not have the names lock. After zero, delete_gate_admit() may know more. */
int delete_gate_ask(View *view, const char *path);
