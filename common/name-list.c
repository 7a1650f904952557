#include "common/name-list.h"

#include <string.h>

#include "common/text.h"

#define NAME_CHARACTERS 48

/* The end of a path says more than its start. */
static char *shorten(const char *untrusted_name)
{
    g_autofree char *whole = text_visible(untrusted_name);
    glong excess = g_utf8_strlen(whole, -1) - NAME_CHARACTERS;
    return excess > 0 ? g_strconcat("…", g_utf8_offset_to_pointer(whole, excess + 1), NULL)
                      : g_steal_pointer(&whole);
}

char *name_list_join(const GPtrArray *untrusted_names, guint most, guint total)
{
    GString *text = g_string_new(NULL);
    guint shown = MIN(untrusted_names->len, most);
    for (guint i = 0; i < shown; i++) {
        g_autofree char *name = shorten(untrusted_names->pdata[i]);
        g_string_append_printf(text, "%s%s", i ? ", " : "", name);
    }
    if (total > shown)
        g_string_append_printf(text, " and %u more", total - shown);
    return g_string_free(text, FALSE);
}

static int compare_names(gconstpointer first, gconstpointer second)
{
    return strcmp(*(char *const *)first, *(char *const *)second);
}

GPtrArray *name_list_sorted(GHashTable *table)
{
    GPtrArray *names = g_ptr_array_sized_new(g_hash_table_size(table));
    GHashTableIter each;
    g_hash_table_iter_init(&each, table);
    for (gpointer name; g_hash_table_iter_next(&each, &name, NULL);)
        g_ptr_array_add(names, name);
    g_ptr_array_sort(names, compare_names);
    return names;
}

void name_list_add_count(GString *list, guint count, const char *words)
{
    if (count > 0)
        g_string_append_printf(list, "%s%u %s", list->len ? ", " : "", count, words);
}
