/* The data files that settings name. */
#pragma once

#include "common/base.h"

typedef enum {
    SHIPPED_PRESET,
    SHIPPED_API,
    SHIPPED_AGENT, /* its settings file */
} Shipped;

/* Sorted. */
GPtrArray *shipped_names(Shipped kind);

char *shipped_path(Shipped kind, const char *name);

/* The paths of them all. */
GStrv shipped_paths(Shipped kind);
