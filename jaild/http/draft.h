/* A head while its parts arrive from an untrusted peer, and the checks that make a Head of it. */
#pragma once

#include "jaild/http/head.h"

#define DRAFT_MAX_TARGET_BYTES (16 * 1024)

typedef struct {
    Head *head;
    size_t bytes;
    const char *fault; /* the first; nothing is kept after it */
    int fault_status;
} Draft;

void draft_begin(Draft *draft);
void draft_clear(Draft *draft);

/* Returns false. */
bool draft_fail(Draft *draft, int status, const char *fault);

/* Counts bytes against the limit on a head. */
bool draft_count(Draft *draft, size_t length);

bool draft_add_field(Draft *draft, const char *untrusted_name, size_t name_length,
                     const char *untrusted_value, size_t value_length);
bool draft_set_method(Draft *draft, const char *untrusted_method, size_t length);
bool draft_set_target(Draft *draft, const char *untrusted_target, size_t length);

/* Moves the fields of the hop and the framing into members. NULL if there is a fault. */
Head *draft_finish(Draft *draft);
