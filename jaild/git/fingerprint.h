#pragma once

#include "jaild/git/stores.h"

/* A cheap digest that changes whenever a round of home_sync() might find something to do. */
char *fingerprint_take(const Stores *stores);
