/* The forms in which `jailctl diff` prints a change. */
#pragma once

#include <json-glib/json-glib.h>

#include "jailctl/diff-changes.h"

typedef struct {
    bool has_colour;
    bool is_for_eyes; /* what is invisible in the content is spelled out, so the patch may not apply */
} DiffStyle;

/* What a patch has no form for goes in lines that start with "#", which `git apply` passes over. */
void diff_print_patch(const FileChange *change, const DiffStyle *style);
void diff_print_ref(const HistoryRef *ref, const DiffStyle *style);
void diff_print_status(const FileChange *change);
void diff_print_stat(const GArray *changes, const DiffStyle *style);

JsonObject *diff_change_to_json(const FileChange *change);
JsonObject *diff_ref_to_json(const HistoryRef *ref);
