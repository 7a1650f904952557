#include "jailctl/inherited.h"

#include <string.h>

static char *host_time_zone(void)
{
    const char *variable = g_getenv("TZ");
    g_autofree char *zone = variable ? g_strdup(variable) : g_file_read_link("/etc/localtime", NULL);
    const char *database = zone ? strstr(zone, "zoneinfo/") : NULL;
    return database ? g_strdup(database + strlen("zoneinfo/")) : variable ? g_steal_pointer(&zone) : NULL;
}

GStrv inherited_variables(void)
{
    static const char *const names[] = {"TERM", "COLORTERM", "NO_COLOR", "LANG", "LANGUAGE", "LC_ALL"};
    GStrv variables = g_new0(char *, 1);
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (g_getenv(names[i]))
            variables = g_environ_setenv(variables, names[i], g_getenv(names[i]), TRUE);
    g_autofree char *zone = host_time_zone();
    return zone ? g_environ_setenv(variables, "TZ", zone, TRUE) : variables;
}
