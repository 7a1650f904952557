/* Overwrites the string values of named members in a stream of JSON, in place and with nothing held back.
 * A stream that does not start as JSON does is left alone. */
#pragma once

#include "common/base.h"

typedef struct Withholder Withholder;

/* Names match whatever their case, dashes and underscores. NAME.* also covers every string value below NAME.
 */
Withholder *withholder_new(const char *const *names);
void withholder_free(Withholder *withholder);
void withholder_apply(Withholder *withholder, guint8 *bytes, size_t length);
