/* The lines in which the host answers a request of the guest's: "say TEXT", and last "done" or "failed". */
#pragma once

#include "common/base.h"

/* Adds lines for the agent to read to an answer. */
void answer_say(GString *answer, const char *text);

/* Ends an answer with "done", or with the error and "failed". */
void answer_end(GString *answer, const GError *error);
