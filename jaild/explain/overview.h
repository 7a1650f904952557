/* All that a jail can reach. */
#pragma once

#include "jaild/explain/explain.h"

JsonArray *overview_list(const Explained *jail);
