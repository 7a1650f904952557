/* Stands between a guest and the user's terminal. Colours, cursor movement, titles and links pass. What
 * would read or write the clipboard, files or the terminal's own state by a control string does not. */
#pragma once

#include "common/base.h"

typedef struct OutputFilter OutputFilter;

OutputFilter *output_filter_new(void);
void output_filter_free(OutputFilter *filter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OutputFilter, output_filter_free)

/* Appends what may pass to `out`. A sequence may be split anywhere between calls. */
void output_filter_feed(OutputFilter *filter, const char *untrusted_bytes, size_t length, GString *out);

/* Appends what undoes the modes that the guest left on, such as the alternate screen or mouse reports. */
void output_filter_restore(const OutputFilter *filter, GString *out);
