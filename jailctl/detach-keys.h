/* Finds Ctrl-] followed by d in what the user types. Ctrl-] twice sends one. */
#pragma once

#include "common/base.h"

#define DETACH_KEYS "Ctrl-] d"

typedef struct {
    const char *held; /* the Ctrl-] that was last typed, as the terminal sent it */
} DetachKeys;

/* Appends to `out` what is for the guest. Returns true if the user asked to detach. */
bool detach_keys_feed(DetachKeys *keys, const char *typed, size_t length, GString *out);
