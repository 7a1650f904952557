/* GLib can look users up, which a static program cannot do and the linker warns of. jail-guest never needs
 * to, so the Makefile sends those calls here. */
#include <errno.h>
#include <stddef.h>

void *__wrap_getpwuid(void);
int __wrap_getpwuid_r(void);
int __wrap_getpwnam_r(void);

void *__wrap_getpwuid(void)
{
    return NULL;
}

int __wrap_getpwuid_r(void)
{
    return ENOENT;
}

int __wrap_getpwnam_r(void)
{
    return ENOENT;
}
