/* refs/jail/JAIL/ in the host's repository: where a jail's work waits when no host branch can take it. */
#pragma once

#include "jaild/git/stores.h"

typedef struct Shelf Shelf;

Shelf *shelf_new(const Stores *stores);
void shelf_free(Shelf *shelf);

/* Keeps `id`, which the host already has, as `name` ("heads/topic"). Returns the ref's full name. */
const char *shelf_put(Shelf *shelf, const char *name, const char *id, GError **error);

/* Removes `name`, if this jail put it there. */
void shelf_drop(Shelf *shelf, const char *name);

/* What this jail has on the shelf, by name. */
Refs *shelf_contents(const Shelf *shelf);
