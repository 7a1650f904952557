/* Which contents of a project's settings file the user has accepted. `project` is as in PolicySources. */
#pragma once

#include "common/base.h"

/* A record that is unreadable, altered or of another format version counts as none. */
bool trust_has(const char *project, GBytes *content);
bool trust_record(const char *project, GBytes *content, GError **error);

/* The contents (GBytes) that were accepted for `project` no earlier than `since` last was. All of them, if
 * `since` is NULL or is not trusted. */
GPtrArray *trust_list(const char *project, GBytes *since);
