/* What every source file needs: GLib, scoped descriptors and the project's one error domain. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <glib/gstdio.h>
#include <stdbool.h>
#include <unistd.h>

#define JAIL_VERSION "0.1.0"

/* GLib has g_autofd only from 2.76, and Debian 12 has 2.74. */
static inline void fd_clear(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}
#define autofd __attribute__((cleanup(fd_clear)))

#define JAIL_ERROR (jail_error_quark())
GQuark jail_error_quark(void);

/* Sets `error` to one whole sentence. Returns false, so that callers can `return fail(...)`. */
bool fail(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* As fail(), followed by ": " and the text of errno. */
bool fail_errno(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
