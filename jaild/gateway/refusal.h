#pragma once

#include "jaild/http/connection.h"

/* Answers a request in place of the server, in the form in which its client is likely to show `sentence`. */
void refusal_send(Stream *stream, int status, const char *sentence);
