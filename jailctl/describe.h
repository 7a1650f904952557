/* jailctl's account of itself, for the man page and the shells. Both come from the tables that parse the
 * command line, so a new command or option is in them at once. */
#pragma once

#include "jailctl/commands.h"

/* Prints every command and option as roff. */
int describe_manual(const Command *commands, size_t count);

/* `words` follow "jailctl", and the last is being typed. Prints a line "WORD[<tab>MEANING]" for each way to
 * complete it, or the one line ":files" or ":folders" to leave that to the shell. */
int describe_completions(const Command *commands, size_t count, char **words);
