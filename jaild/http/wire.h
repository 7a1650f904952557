/* A non-blocking socket, with TLS or without. What is written is kept until the socket takes it. */
#pragma once

#include <gnutls/gnutls.h>
#include <poll.h>

#include "common/base.h"

#define WIRE_BLOCK ((size_t)64 * 1024)

typedef struct {
    int fd;
    gnutls_session_t tls; /* or NULL */
    gnutls_certificate_credentials_t own_credentials;
    GByteArray *input;  /* read, and not yet used */
    GByteArray *unsent; /* as it goes on the socket */
    bool has_ended;     /* nothing more will come */
    bool was_cut;       /* ... and not because the peer said so */
    bool is_deaf;       /* what is written goes nowhere */
    bool is_finishing, is_finished;
} Wire;

/* Takes `fd`. */
Wire *wire_new(int fd);
void wire_free(Wire *wire);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Wire, wire_free)

/* Takes `session`, and blocks until the handshake is over. Returns GnuTLS's result. */
int wire_start_tls(Wire *wire, gnutls_session_t session, int timeout_seconds);

/* Both return whether anything happened. Reading stops when `input` holds a block. */
bool wire_fill(Wire *wire);
bool wire_flush(Wire *wire);

/* Blocks until there is input or an end. False if the time ran out first. */
bool wire_await_input(Wire *wire, int timeout_ms);

/* How much more should be written for now. */
size_t wire_room(const Wire *wire);
void wire_write(Wire *wire, const void *bytes, size_t length);

/* Ends the writing side, once all is sent. */
void wire_finish(Wire *wire);

/* Sends what is left, and discards input until the peer closes: a peer that is still writing would otherwise
 * get a reset in place of our last words. */
void wire_linger(Wire *wire, int timeout_seconds);

/* What to wait for when neither wire_fill() nor wire_flush() has anything to do. */
struct pollfd wire_watch(const Wire *wire);
