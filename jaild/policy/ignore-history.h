/* A worktree's ignore rules now, and as they were before each jail that changed them. A rule that a jail
 * wrote does not count for a file that is older than that jail. Pure. */
#pragma once

#include "jaild/policy/ignore-rules.h"

#define IGNORE_HISTORY_NOW G_MAXINT64

typedef struct IgnoreHistory IgnoreHistory;

/* `text` with the rules that held until `time`, in microseconds, added as the latest. */
char *ignore_history_extend(const char *text, const IgnoreRules *rules, gint64 time);

IgnoreHistory *ignore_history_from_text(const char *text);
void ignore_history_free(IgnoreHistory *history);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(IgnoreHistory, ignore_history_free)

/* Oldest first, and NULL past the last. */
const IgnoreRules *ignore_history_get(const IgnoreHistory *history, guint index);

bool ignore_history_match(const IgnoreHistory *history, const char *path, bool is_folder, gint64 birth);
