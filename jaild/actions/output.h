/* An action's output on its way into a story: the start as it comes, and of the rest only the end. */
#pragma once

#include "jaild/gate/story.h"

#define OUTPUT_HEAD_BYTES ((size_t)192 * 1024)
#define OUTPUT_TAIL_BYTES ((size_t)32 * 1024) /* of each stream */

typedef struct Output Output;

Output *output_new(Story *story);
void output_add(Output *output, bool is_errors, const guint8 *bytes, size_t length);

/* Tells the end, and how much was left out. Frees `output`. */
void output_finish(Output *output);
