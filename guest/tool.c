#include <stdio.h>
#include <string.h>

#include "guest/host-call.h"
#include "guest/programs.h"

int tool_main(int argc, char **argv)
{
    guint64 id = 0;
    if (argc != 3 || strcmp(argv[1], "wait") != 0 ||
        !g_ascii_string_to_unsigned(argv[2], 10, 1, G_MAXINT64, &id, NULL)) {
        fputs("Usage: jail wait ID\n\nWaits for the user's answer to request ID. Exits 0 if it was carried "
              "out.\n",
              stderr);
        return 2;
    }
    g_autofree char *name = g_strdup_printf("wait/%" G_GUINT64_FORMAT, id);
    autofd int fd = host_call_open(name);
    g_autoptr(GPtrArray) data = g_ptr_array_new_with_free_func(g_free);
    return fd >= 0 && host_call_finish(fd, data) ? 0 : 1;
}
