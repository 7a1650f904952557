/* The head of an HTTP message, or its trailers, in one form for HTTP/1.1 and HTTP/2. It holds no field that
 * belongs to one hop or to the framing (Host, Connection, Content-Length, Transfer-Encoding, Upgrade and the
 * like): those are members, and are written anew. No name or value holds a line break or a NUL. */
#pragma once

#include "common/base.h"

#define HEAD_MAX_BYTES (64 * 1024)
#define HEAD_MAX_FIELDS 200
#define HEAD_LENGTH_UNKNOWN (-1)

typedef struct {
    char *name; /* in the case that it was sent in */
    char *value;
} Field;

typedef struct {
    char *method;    /* these three are a request's */
    char *target;    /* the path and query, as sent */
    char *authority; /* Host, as sent */
    int status;      /* a response's */
    char *upgrade;   /* the protocol that it asks for or switches to, or NULL */
    gint64 length;   /* Content-Length, or HEAD_LENGTH_UNKNOWN */
    bool has_body;   /* false if it is known that no byte follows */
    GArray *fields;  /* of Field, in order */
} Head;

Head *head_new(void);
void head_free(Head *head);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Head, head_free)

static inline Field *head_field(const Head *head, guint index)
{
    return &g_array_index(head->fields, Field, index);
}

/* Names are compared without case. */
void head_add(Head *head, const char *name, const char *value);
const char *head_get(const Head *head, const char *name); /* the first, or NULL */
guint head_count(const Head *head, const char *name);
void head_remove(Head *head, const char *name);
void head_set(Head *head, const char *name, const char *value);
