/* Sizes, durations and points in time, as people type and read them. An error quotes the value and says
 * what was expected; the caller adds where the value came from. */
#pragma once

#include "common/base.h"

/* 4G, 4GB, 4GiB, 512m, "1.5 G": all binary. A size needs a unit. */
bool units_parse_size(const char *text, guint64 *bytes, GError **error);

/* 30 (seconds), 90s, 30m, 1h30m, 7d, "2 hours". */
bool units_parse_duration(const char *text, guint64 *seconds, GError **error);

/* A duration before `now`, "today", "yesterday", a date, or a date and time. Without an offset these are in
 * the time zone of `now`. */
GDateTime *units_parse_moment(const char *text, GDateTime *now, GError **error);

/* "4G", or "1.5G" rounded down to a tenth. */
char *units_format_size(guint64 bytes);

/* "1h30m", exactly. */
char *units_format_duration(guint64 seconds);
