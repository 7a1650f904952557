/* The daemon's side of the delete gate. */
#pragma once

#include "jaild/egress/news.h"
#include "jaild/files/host-side.h"

/* Adds the guard's row on the guest's program that is deleting `path`, if the guest names one. */
void delete_prompt_find_suspect(const HostSide *side, News *news, const char *path, GString *answer);

/* `rows` are "delete COMMAND", and then "PATH SIZE only|other" for the file that waits and those that may
 * follow. Answers "all", "first" or "none". The request is withdrawn if `client` closes. */
void delete_prompt_ask(const HostSide *side, News *news, const GPtrArray *rows, int client, GString *answer);
