/* Lists of names for one line of text. */
#pragma once

#include "common/base.h"

/* "a, b and 3 more", made safe to show: the first `most` of `total` names. */
char *name_list_join(const GPtrArray *untrusted_names, guint most, guint total);

/* The keys of a table, in order. They are borrowed. */
GPtrArray *name_list_sorted(GHashTable *table);

/* Adds "3 words" to a list that commas part, unless `count` is 0. */
void name_list_add_count(GString *list, guint count, const char *words);
