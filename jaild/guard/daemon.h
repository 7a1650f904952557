/* What the guard asks of the daemon. Safe to use from any thread; a question that waits holds up no other
 * kind. */
#pragma once

#include "common/word-line.h"
#include "jaild/journal/writer.h"

typedef struct Daemon Daemon;

/* `door` is a SOCK_SEQPACKET socket, through which it sends the daemon a stream for each kind of question. */
Daemon *daemon_connect(int door, GError **error);
void daemon_free(Daemon *daemon);

/* As writer_link(), which cannot cross from one mount of the guard's sandbox to another. */
int daemon_link(Daemon *daemon, const char *path, guint64 inode, const ContentName *name);

/* Returns once the daemon knows. False if it is gone, or has failed. */
bool daemon_tell(Daemon *daemon, const char *verb, const char *word);

/* The rows of the answer, or NULL. They are for quick questions on git, for those that a delete waits on, and
 * for news that the guest may be slow to take. */
GPtrArray *daemon_ask(Daemon *daemon, const GString *request);
GPtrArray *daemon_ask_at_length(Daemon *daemon, const GString *request);
GPtrArray *daemon_announce(Daemon *daemon, const GString *request);
