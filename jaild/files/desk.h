/* Where a jail's guard brings what it cannot do or decide alone. It is served by threads of its own. */
#pragma once

#include "jaild/egress/news.h"
#include "jaild/files/host-side.h"
#include "jaild/journal/catalogue.h"
#include "jaild/policy/ignore-rules.h"

typedef struct Desk Desk;

/* Takes `ignores`. `news` must last until desk_close(). */
Desk *desk_open(const HostSide *borrowed, const Journal *journal, IgnoreRules *ignores, News *news,
                GError **error);

/* The socket to give the guard. */
int desk_door(const Desk *desk);

/* Once the guard has been told to end. Adds what the user should know, frees the desk, and returns what
 * held_finish() does. Blocks. */
bool desk_close(Desk *desk, bool commits_are_home, GPtrArray *notices);
