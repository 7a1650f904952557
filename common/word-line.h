/* Requests and answers between the guard and the daemon, over a stream socket. Each is some rows of escaped
 * words and then an empty line. jaild/files/desk.c lists the requests. */
#pragma once

#include "common/base.h"

typedef struct WordLine WordLine;

/* Takes `fd`. */
WordLine *word_line_new(int fd);
void word_line_free(WordLine *line);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WordLine, word_line_free)

int word_line_fd(const WordLine *line);

/* Adds a row to a message. */
void word_line_add_row(GString *message, const char *first, ...) G_GNUC_NULL_TERMINATED;
bool word_line_send(WordLine *line, const GString *message);

/* The rows, each a GStrv of one word or more. NULL at the end of the stream, or past `limit` bytes. */
GPtrArray *word_line_receive(WordLine *line, size_t limit);

/* Sends and receives. Safe to use from any thread, one at a time. */
GPtrArray *word_line_call(WordLine *line, const GString *request);
