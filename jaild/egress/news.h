/* Sentences for the guest's process that holds a connection. HTTP has no place for "waiting for approval",
 * and many tools hide a refusal's body, so the guest writes these to that process's standard error. Safe to
 * use from any thread. */
#pragma once

#include "common/base.h"

typedef struct News News;

News *news_new(void);
void news_free(News *news);

/* Takes the guest's stream. Only the first has an effect. */
void news_connect(News *news, int fd);

/* Waits a moment for the guest's receipt, since the process may exit as soon as it has its answer. */
void news_tell(News *news, guint16 client_port, const char *sentence);

/* The same for the process that is deleting a file called `name`; `sentence` may be "". Returns the guest's
 * word on it, if any: its id, its parent's, its folder and its arguments. */
GStrv news_tell_deleter(News *news, const char *name, const char *sentence);

/* The host has changed these paths in the worktree. */
void news_tell_watchers(News *news, const GPtrArray *paths);
