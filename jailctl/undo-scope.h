/* The arguments that `diff` and `undo` share: [NAME] [--] [PATH]... */
#pragma once

#include "jailctl/cli.h"
#include "jaild/journal/catalogue.h"

typedef struct {
    Journal *journal;
    GStrv paths; /* in the worktree, or NULL for all */
} Scope;

void scope_clear(Scope *scope);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Scope, scope_clear)

/* As cli_parse(). Returns 0, or the exit status after saying what is wrong. */
int scope_parse(const CliSyntax *syntax, int argc, char **argv, Scope *scope);

/* The value of `option`, in microseconds since the epoch; 0 for NULL. Says what is wrong with it. */
bool scope_parse_time(const char *option, const char *text, gint64 *time);
