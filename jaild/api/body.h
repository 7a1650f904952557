/* A request's body as JSON, a form, a multipart form or XML. It is parsed when it is first asked for, within
 * limits; past them, or if it is compressed or has not been read, the answer is "unsure". */
#pragma once

#include "jaild/api/operation.h"
#include "jaild/api/values.h"

#define BODY_FORM_TYPE "application/x-www-form-urlencoded*"

typedef struct Body Body;

Body *body_new(const ApiRequest *request);
void body_free(Body *body);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Body, body_free)

/* Whether anything was asked of a body that has not been read. */
bool body_was_missed(const Body *body);

/* Whether the only Content-Type matches `pattern`. */
bool body_has_type(const Body *body, const char *pattern);

/* NULL if it is empty, or if a server could take it for something else. */
JsonNode *body_json(Body *body);
char *body_text(Body *body);

/* Adds the JSON members, form fields or XML elements that `path` names. A file stands for its name. */
void body_lookup(Body *body, const char *path, Values *values);

/* As body_lookup(), but takes the body for a form whatever it claims to be. */
void body_lookup_as_form(Body *body, const char *pattern, Values *values);
