/* The body of a request that may have to wait for the user: frozen in a file with no name. */
#pragma once

#include "common/base.h"

#define HELD_BODY_MAX ((gint64)256 << 20)
#define HELD_BODIES_MAX ((gint64)1 << 30) /* of a jail, together */

typedef struct HeldBody HeldBody;

/* `stated_length` may be negative, if it is not known. Each fails in words for the agent. */
HeldBody *held_body_new(gint64 stated_length, GError **error);
bool held_body_append(HeldBody *body, const guint8 *bytes, size_t length, GError **error);
GBytes *held_body_freeze(HeldBody *body, GError **error);

void held_body_free(HeldBody *body);
