/* Finds the process whose delete the host is holding, so that the prompt can say what it is about. */
#pragma once

#include "common/base.h"

/* The process that is in a call to unlink a file called `name`, or 0. */
pid_t deleter_find(const char *name);

/* Escaped words: its id, its parent's, its folder and its arguments. */
char *deleter_describe(pid_t pid);
