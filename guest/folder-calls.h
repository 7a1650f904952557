/* Steps in when a process makes, removes or renames a folder, by a seccomp filter that root installs, so that
 * sudo still works. */
#pragma once

#include "guest/private-folders.h"

/* The call is left to the kernel. */
#define FOLDER_CALL_PASS (-1)

typedef enum {
    FOLDER_CALL_MAKE,
    FOLDER_CALL_REMOVE,
    FOLDER_CALL_RENAME, /* of anything */
} FolderCallKind;

typedef struct {
    FolderCallKind kind;
    Spot spot;
    Spot to;        /* of a rename */
    unsigned flags; /* of a rename; or the mode, less the caller's mask */
} FolderCall;

typedef struct {
    /* Asked about the last name of every path, while all other calls wait. */
    bool (*is_of_interest)(const char *name);
    /* Runs in a thread of its own. Returns zero, an errno or FOLDER_CALL_PASS. */
    int (*carry_out)(const FolderCall *call);
} FolderCallHandler;

/* Holds for the processes that the calling thread starts from now on. Call it once. */
bool folder_calls_intercept(const FolderCallHandler *handler, GError **error);
