#pragma once

/* For process 1 of a namespace, which must reap orphans. Returns -1 in a new child that carries on. In
 * process 1 it returns that child's exit status, once it has ended. */
int reaper_split_off(void);
