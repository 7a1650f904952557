/* One running VM with its workers. They live and die together. Runs in the main thread. */
#pragma once

#include "jaild/egress/egress.h"
#include "jaild/vm/workers.h"

typedef struct Machine Machine;

typedef struct {
    /* The guest opened a stream. The receiver owns `fd`. */
    void (*stream)(const char *untrusted_name, int fd, gpointer data);
    /* Every worker is gone, and the machine may be freed. `cause` is NULL after machine_stop(). */
    void (*ended)(const char *cause, gpointer data);
    gpointer data;
} MachineEvents;

/* Always returns a machine; one that cannot start ends with the cause. */
Machine *machine_start(const MachineSpec *spec, Egress *egress, const MachineEvents *events);
void machine_stop(Machine *machine);
void machine_free(Machine *machine);

/* The last lines on the guest's console, safe to show. */
char *machine_console(const Machine *machine);
