#pragma once

#include "common/base.h"

/* GLib's timer in seconds may fire early, and the exact one holds only 49 days. */
static inline guint timer_add(guint64 seconds, GSourceFunc callback, gpointer data)
{
    return seconds > G_MAXUINT / 1000 ? g_timeout_add_seconds((guint)seconds, callback, data)
                                      : g_timeout_add((guint)seconds * 1000, callback, data);
}
