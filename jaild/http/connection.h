/* An HTTP/1.1 or HTTP/2 connection, as a server or a client, and the messages on it. Nothing calls back and
 * nothing blocks: the owner pumps it, and then looks at its streams.
 *
 * The peer may be hostile. A head that comes out has been checked, and what is sent is written anew from it,
 * so the next hop cannot read the framing in another way. */
#pragma once

#include "jaild/http/head.h"
#include "jaild/http/wire.h"

#define HTTP_MAX_STREAMS 100

typedef struct Connection Connection;

/* One request and its response. The members describe the message that the peer sends. */
typedef struct {
    Connection *connection;
    Head *head;        /* once it has arrived */
    GByteArray *inbox; /* body that has arrived and is not yet taken; after a 101, all that arrives */
    Head *trailers;
    bool has_ended;      /* it is whole */
    bool is_broken;      /* it never will be, or the peer no longer wants ours */
    bool is_unprocessed; /* the server says that it did nothing; a server's owner sets this to say so */
    const char *fault;   /* why the head is unacceptable; a server should answer with `fault_status` */
    int fault_status;
} Stream;

typedef struct {
    bool (*pump)(Connection *connection);
    Stream *(*open)(Connection *connection);
    void (*send_head)(Stream *stream, const Head *head);
    size_t (*room)(const Stream *stream);
    void (*send_body)(Stream *stream, const guint8 *bytes, size_t length);
    void (*send_end)(Stream *stream, const Head *trailers);
    void (*note_taken)(Stream *stream, size_t length);
    void (*release)(Stream *stream);
    void (*clear)(Connection *connection);
} Protocol;

struct Connection {
    const Protocol *protocol;
    Wire *wire;
    bool is_server;
    bool is_spent;   /* it will carry no new request */
    guint in_use;    /* streams that are not released */
    GQueue arrivals; /* a server's new streams, each with a head or a fault */
};

/* Both take `wire`. */
Connection *http1_new(Wire *wire, bool is_server);
Connection *http2_new(Wire *wire, bool is_server);

/* Its streams must have been released. */
void connection_free(Connection *connection);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Connection, connection_free)

/* Reads and writes what it can. Returns whether anything happened. */
bool connection_pump(Connection *connection);

/* A client's new stream, or NULL if the connection cannot take one now. */
Stream *connection_open(Connection *connection);

/* A message is a head, any body and an end, which every message needs. `trailers` may be NULL. */
void stream_send_head(Stream *stream, const Head *head);
void stream_send_body(Stream *stream, const guint8 *bytes, size_t length);
void stream_send_end(Stream *stream, const Head *trailers);

/* How much body should be sent for now. */
size_t stream_room(const Stream *stream);

/* Drops bytes from the start of the inbox, so that the peer may send more. */
void stream_take(Stream *stream, size_t length);

/* The owner is done with it. A message of ours that has no end is cut, so that the peer can tell. */
void stream_release(Stream *stream);

/* For the protocols. */
void stream_init(Stream *stream, Connection *connection);
void stream_clear(Stream *stream);
