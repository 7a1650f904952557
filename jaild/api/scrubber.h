/* Keeps credentials out of a response. What it finds is overwritten with as many asterisks, so lengths and
 * framing stay right. Pure. */
#pragma once

#include "jaild/http/head.h"

/* A shorter spelling is not looked for: it would turn up by chance, and shred text and downloads. */
#define SCRUBBER_MIN_BYTES 8

typedef struct Scrubber Scrubber;

/* Copies both. `spellings` (of char *) are from credentials_inject(); `withheld` is an Operation's. */
Scrubber *scrubber_new(const GPtrArray *spellings, const char *const *withheld);
void scrubber_free(Scrubber *scrubber);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scrubber, scrubber_free)

/* For a response's head, before its body is fed, and for its trailers, after scrubber_finish(). */
void scrubber_clean_head(Scrubber *scrubber, Head *head);

/* Appends the cleaned bytes to `output`. It holds back only an unfinished word, so a line or an event is not
 * delayed. After an upgrade, and in gRPC and the like, it holds back nothing: of a credential that comes in
 * two pieces, only the second is then overwritten. */
void scrubber_feed(Scrubber *scrubber, const guint8 *bytes, size_t length, GByteArray *output);

/* Appends what was held back. */
void scrubber_finish(Scrubber *scrubber, GByteArray *output);
