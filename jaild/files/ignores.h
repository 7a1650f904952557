/* The ignore rules that a jail's guard goes by, and the record of those that earlier jails changed. */
#pragma once

#include "jaild/folder.h"
#include "jaild/policy/ignore-rules.h"

/* Writes FOLDER_IGNORES. */
bool ignores_freeze(const JailFolder *folder, const IgnoreRules *rules, GError **error);

/* The jail, which started at `time` with `rules`, is about to change an ignore file. */
bool ignores_remember(const JailFolder *folder, const IgnoreRules *rules, gint64 time, GError **error);
