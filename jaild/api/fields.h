/* Reads the kinds of body that come to a flat list of names and values. Each reader returns false if the body
 * is malformed, or has over 10,000 fields or 2 MiB of them; what it had read by then stays. */
#pragma once

#include "common/base.h"

typedef struct {
    GPtrArray *items; /* of char *: a name, then its value. The caller makes it */
    size_t bytes;
    bool unsure; /* the caller's note that there may be more */
} Fields;

bool fields_read_form(Fields *fields, const char *untrusted_bytes, size_t size);

/* A file stands for its name. */
bool fields_read_multipart(Fields *fields, const char *content_type, const char *untrusted_bytes,
                           size_t size);

/* Each element's text, under its name without a prefix. */
bool fields_read_xml(Fields *fields, const char *untrusted_bytes, size_t size);

/* Only metadata.name, which is in the same place in the protobuf of every kind of object. */
bool fields_read_kubernetes(Fields *fields, const char *untrusted_bytes, size_t size);
