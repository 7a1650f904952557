/* Threads that belong to no jail. The daemon does not exit while there is one. */
#pragma once

#include "common/base.h"

void background_start(const char *name, void (*work)(gpointer data), gpointer data);
int background_count(void);

/* Asks them all to end soon, and those that start later too. */
void background_close(void);
bool background_is_closing(void);
