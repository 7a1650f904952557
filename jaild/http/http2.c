/* HTTP/2, by nghttp2. A stream's window opens only as its owner takes bytes, so nothing piles up here. */
#include <nghttp2/nghttp2.h>
#include <string.h>

#include "jaild/http/connection.h"
#include "jaild/http/draft.h"

/* A far server needs a wide window to be fast; the guest is near. */
#define GUEST_WINDOW (128 * 1024)
#define ORIGIN_WINDOW (1024 * 1024)

typedef struct {
    Connection base;
    nghttp2_session *session;
    GHashTable *streams; /* owns each Stream2 */
    bool has_failed;
} Http2;

typedef struct {
    Stream base;
    int id;
    Draft draft;
    GByteArray *outbox;
    Head *own_trailers;
    bool has_own_end;
    bool is_head_request, sends_no_body;
    bool is_announced, is_released, is_closed;
} Stream2;

static Http2 *owner(const Stream2 *stream)
{
    return (Http2 *)stream->base.connection;
}

static void stream_free(gpointer data)
{
    Stream2 *stream = data;
    stream_clear(&stream->base);
    draft_clear(&stream->draft);
    g_clear_pointer(&stream->own_trailers, head_free);
    g_byte_array_unref(stream->outbox);
    g_free(stream);
}

static Stream2 *add_stream(Http2 *self)
{
    Stream2 *stream = g_new0(Stream2, 1);
    stream_init(&stream->base, &self->base);
    stream->outbox = g_byte_array_new();
    stream->is_announced = !self->base.is_server;
    g_hash_table_add(self->streams, stream);
    return stream;
}

static void note_closed(Stream2 *stream)
{
    stream->is_closed = true;
    /* A server may answer in full, and then refuse the rest of the request. */
    stream->base.is_broken = !stream->base.has_ended || owner(stream)->base.is_server;
    if (!stream->is_announced)
        stream_release(&stream->base);
    else if (stream->is_released)
        g_hash_table_remove(owner(stream)->streams, stream);
}

static void reset(Stream2 *stream, uint32_t code)
{
    nghttp2_submit_rst_stream(owner(stream)->session, NGHTTP2_FLAG_NONE, stream->id, code);
}

static int on_begin_headers(nghttp2_session *session, const nghttp2_frame *frame, void *data)
{
    Http2 *self = data;
    Stream2 *stream = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    if (!stream && self->base.is_server) {
        /* nghttp2's own count leaves out those that were reset, and that their owner still holds. */
        if (g_hash_table_size(self->streams) >= 2 * HTTP_MAX_STREAMS)
            return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
        stream = add_stream(self);
        stream->id = frame->hd.stream_id;
        nghttp2_session_set_stream_user_data(session, stream->id, stream);
    }
    if (stream)
        draft_begin(&stream->draft);
    return 0;
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name_bytes,
                     size_t name_length, const uint8_t *value_bytes, size_t length, uint8_t flags, void *data)
{
    Stream2 *stream = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    const char *name = (const char *)name_bytes;
    const char *untrusted_value = (const char *)value_bytes;
    if (!stream || !draft_count(&stream->draft, name_length + length))
        return 0;
    /* nghttp2 has checked that each of these comes once, and only where it belongs. */
    if (strcmp(name, ":method") == 0)
        draft_set_method(&stream->draft, untrusted_value, length);
    else if (strcmp(name, ":path") == 0)
        draft_set_target(&stream->draft, untrusted_value, length);
    else if (strcmp(name, ":authority") == 0)
        stream->draft.head->authority = g_strndup(untrusted_value, length);
    else if (strcmp(name, ":status") == 0)
        stream->draft.head->status = (int)g_ascii_strtoll(untrusted_value, NULL, 10);
    else if (name[0] != ':')
        draft_add_field(&stream->draft, name, name_length, untrusted_value, length);
    return 0;
}

/* HTTP/2 may split the one field that HTTP/1.1 wants whole. */
static void join_cookies(Head *head)
{
    g_autoptr(GString) joined = g_string_new(NULL);
    for (guint i = 0; i < head->fields->len; i++)
        if (strcmp(head_field(head, i)->name, "cookie") == 0)
            g_string_append_printf(joined, "%s%s", joined->len ? "; " : "", head_field(head, i)->value);
    if (joined->len > 0)
        head_set(head, "cookie", joined->str);
}

static void accept_head(Stream2 *stream, bool is_whole_message)
{
    Connection *connection = stream->base.connection;
    Head *head = draft_finish(&stream->draft);
    if (head && !connection->is_server && head->status < 200) {
        head_free(head);
        return;
    }
    stream->base.head = head;
    stream->base.fault = stream->draft.fault;
    stream->base.fault_status = stream->draft.fault_status;
    stream->base.is_broken = !head && !connection->is_server;
    if (head && connection->is_server) {
        join_cookies(head);
        stream->is_head_request = strcmp(head->method, "HEAD") == 0;
    }
    if (head) {
        bool is_bare =
            !connection->is_server && (stream->is_head_request || head->status == 204 || head->status == 304);
        head->has_body = !is_whole_message && !is_bare;
        /* HTTP/1.1 needs a length for an empty response, and some servers do for POST, PUT and PATCH. */
        if (is_whole_message && !is_bare && (!head->method || head->method[0] == 'P'))
            head->length = 0;
    }
    if (!stream->is_announced)
        g_queue_push_tail(&connection->arrivals, stream);
    stream->is_announced = true;
}

static bool ends_stream(const nghttp2_frame *frame)
{
    return (frame->hd.type == NGHTTP2_DATA || frame->hd.type == NGHTTP2_HEADERS) &&
           (frame->hd.flags & NGHTTP2_FLAG_END_STREAM);
}

static int on_frame_received(nghttp2_session *session, const nghttp2_frame *frame, void *data)
{
    Stream2 *stream = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);

    if (!stream)
        return 0;
    if (frame->hd.type == NGHTTP2_HEADERS && !stream->base.head && !stream->base.fault)
        accept_head(stream, ends_stream(frame));
    else if (frame->hd.type == NGHTTP2_HEADERS && !stream->base.trailers)
        stream->base.trailers = draft_finish(&stream->draft);
    stream->base.has_ended |= ends_stream(frame);
    return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t id, const uint8_t *bytes, size_t length,
                   void *data)
{
    /* Only streams push back: one that waits for a prompt must not hold up the others. */
    nghttp2_session_consume_connection(session, length);
    Stream2 *stream = nghttp2_session_get_stream_user_data(session, id);
    if (!stream || stream->is_released)
        nghttp2_session_consume_stream(session, id, length);
    else if (stream->base.inbox->len > 2 * ORIGIN_WINDOW)
        return NGHTTP2_ERR_CALLBACK_FAILURE;
    else
        g_byte_array_append(stream->base.inbox, bytes, (guint)length);
    return 0;
}

static int on_stream_closed(nghttp2_session *session, int32_t id, uint32_t code, void *data)
{
    Stream2 *stream = nghttp2_session_get_stream_user_data(session, id);
    if (stream) {
        stream->base.is_unprocessed = code == NGHTTP2_REFUSED_STREAM;
        note_closed(stream);
    }
    return 0;
}

static void add_pair(GArray *pairs, const char *name, const char *value)
{
    nghttp2_nv pair = {(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value), NGHTTP2_NV_FLAG_NONE};
    g_array_append_val(pairs, pair);
}

/* nghttp2 copies them, and lowers the names' case. */
static void add_fields(GArray *pairs, const Head *head)
{
    for (guint i = 0; i < head->fields->len; i++)
        add_pair(pairs, head_field(head, i)->name, head_field(head, i)->value);
}

static ssize_t read_outbox(nghttp2_session *session, int32_t id, uint8_t *buffer, size_t size,
                           uint32_t *flags, nghttp2_data_source *source, void *data)
{
    Stream2 *stream = source->ptr;
    size_t length = MIN(size, stream->outbox->len);
    if (length > 0)
        memcpy(buffer, stream->outbox->data, length);
    g_byte_array_remove_range(stream->outbox, 0, (guint)length);
    if (stream->outbox->len > 0 || !stream->has_own_end)
        return length > 0 ? (ssize_t)length : NGHTTP2_ERR_DEFERRED;
    *flags |= NGHTTP2_DATA_FLAG_EOF;
    if (stream->own_trailers) {
        g_autoptr(GArray) pairs = g_array_new(FALSE, FALSE, sizeof(nghttp2_nv));
        add_fields(pairs, stream->own_trailers);
        *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
        nghttp2_submit_trailer(session, id, (nghttp2_nv *)(gpointer)pairs->data, pairs->len);
    }
    return (ssize_t)length;
}

static void fail_all(Http2 *self)
{
    self->has_failed = self->base.is_spent = true;
    g_autoptr(GList) streams = g_hash_table_get_keys(self->streams);
    for (GList *item = streams; item; item = item->next)
        if (!((Stream2 *)item->data)->is_closed)
            note_closed(item->data);
}

static bool pump(Connection *connection)
{
    Http2 *self = (Http2 *)connection;
    Wire *wire = connection->wire;
    if (self->has_failed)
        return false;
    bool has_news = wire->input->len > 0;
    bool is_sound =
        !has_news || nghttp2_session_mem_recv(self->session, wire->input->data, wire->input->len) >= 0;
    g_byte_array_set_size(wire->input, 0);

    /* Gathered, so that small frames share a TLS record. */
    g_autoptr(GByteArray) frames = g_byte_array_new();
    for (ssize_t length = 1; is_sound && length > 0 && frames->len < wire_room(wire);) {
        const uint8_t *bytes = NULL;
        is_sound = (length = nghttp2_session_mem_send(self->session, &bytes)) >= 0;
        g_byte_array_append(frames, bytes, (guint)MAX(length, 0));
    }
    wire_write(wire, frames->data, frames->len);
    if (is_sound && !wire->has_ended && !(wire->is_deaf && connection->is_server) &&
        (nghttp2_session_want_read(self->session) || nghttp2_session_want_write(self->session)))
        return has_news || frames->len > 0;
    fail_all(self);
    return true;
}

static Stream *open_stream(Connection *connection)
{
    Http2 *self = (Http2 *)connection;
    uint32_t limit =
        nghttp2_session_get_remote_settings(self->session, NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
    return connection->in_use < limit && nghttp2_session_check_request_allowed(self->session)
               ? &add_stream(self)->base
               : NULL;
}

static void send_head(Stream *base, const Head *head)
{
    Stream2 *stream = (Stream2 *)base;
    nghttp2_session *session = owner(stream)->session;
    bool is_server = base->connection->is_server;
    if (stream->is_closed)
        return;
    g_autoptr(GArray) array = g_array_new(FALSE, FALSE, sizeof(nghttp2_nv));
    g_autofree char *status = g_strdup_printf("%d", head->status);
    g_autofree char *length = g_strdup_printf("%" G_GINT64_FORMAT, head->length);
    if (is_server) {
        add_pair(array, ":status", status);
    } else {
        add_pair(array, ":method", head->method);
        add_pair(array, ":scheme", base->connection->wire->tls ? "https" : "http");
        add_pair(array, ":authority", head->authority);
        add_pair(array, ":path", head->target);
        stream->is_head_request = strcmp(head->method, "HEAD") == 0;
    }
    add_fields(array, head);
    if (head->length >= 0)
        add_pair(array, "content-length", length);

    const nghttp2_nv *pairs = (nghttp2_nv *)(gpointer)array->data;
    stream->sends_no_body = !head->has_body || (is_server && stream->is_head_request);
    const nghttp2_data_provider body = {{.ptr = stream}, read_outbox};
    const nghttp2_data_provider *provider = stream->sends_no_body ? NULL : &body;
    if (head->status == 100)
        nghttp2_submit_headers(session, NGHTTP2_FLAG_NONE, stream->id, NULL, pairs, array->len, NULL);
    else if (is_server)
        nghttp2_submit_response(session, stream->id, pairs, array->len, provider);
    else if ((stream->id = nghttp2_submit_request(session, NULL, pairs, array->len, provider, stream)) < 0)
        note_closed(stream);
}

static size_t room(const Stream *stream)
{
    return ((const Stream2 *)stream)->outbox->len < WIRE_BLOCK ? WIRE_BLOCK : 0;
}

static void send_body(Stream *base, const guint8 *bytes, size_t length)
{
    Stream2 *stream = (Stream2 *)base;
    if (stream->is_closed || stream->sends_no_body)
        return;
    g_byte_array_append(stream->outbox, bytes, (guint)length);
    nghttp2_session_resume_data(owner(stream)->session, stream->id);
}

static void send_end(Stream *base, const Head *trailers)
{
    Stream2 *stream = (Stream2 *)base;
    stream->has_own_end = true;
    if (trailers && trailers->fields->len > 0) {
        stream->own_trailers = head_new();
        for (guint i = 0; i < trailers->fields->len; i++)
            head_add(stream->own_trailers, head_field(trailers, i)->name, head_field(trailers, i)->value);
    }
    if (!stream->is_closed)
        nghttp2_session_resume_data(owner(stream)->session, stream->id);
}

static void note_taken(Stream *base, size_t length)
{
    Stream2 *stream = (Stream2 *)base;
    if (!stream->is_closed)
        nghttp2_session_consume_stream(owner(stream)->session, stream->id, length);
}

/* The rest of a request that has been answered is read and dropped: several clients take a reset for a
 * failure. */
static void release(Stream *base)
{
    Stream2 *stream = (Stream2 *)base;
    stream->is_released = true;
    stream_take(base, base->inbox->len);
    if (stream->is_closed || stream->id == 0)
        g_hash_table_remove(owner(stream)->streams, stream);
    else if (!base->connection->is_server)
        reset(stream, NGHTTP2_CANCEL);
    else if (!stream->has_own_end)
        reset(stream, base->is_unprocessed ? NGHTTP2_REFUSED_STREAM : NGHTTP2_INTERNAL_ERROR);
}

static void clear(Connection *connection)
{
    Http2 *self = (Http2 *)connection;
    nghttp2_session_del(self->session);
    g_hash_table_unref(self->streams);
}

static void start_session(Http2 *self)
{
    nghttp2_session_callbacks *callbacks = NULL;
    nghttp2_session_callbacks_new(&callbacks);
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame_received);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_closed);
    nghttp2_option *options = NULL;
    nghttp2_option_new(&options);
    nghttp2_option_set_no_auto_window_update(options, 1);
    nghttp2_option_set_max_send_header_block_length(options, 2 * HEAD_MAX_BYTES);
    (self->base.is_server ? nghttp2_session_server_new2
                          : nghttp2_session_client_new2)(&self->session, callbacks, self, options);
    nghttp2_option_del(options);
    nghttp2_session_callbacks_del(callbacks);

    int window = self->base.is_server ? GUEST_WINDOW : ORIGIN_WINDOW;
    const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, HTTP_MAX_STREAMS},
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, (uint32_t)window},
        {NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
    };
    nghttp2_submit_settings(self->session, NGHTTP2_FLAG_NONE, settings, G_N_ELEMENTS(settings));
    nghttp2_session_set_local_window_size(self->session, NGHTTP2_FLAG_NONE, 0, 8 * window);
}

Connection *http2_new(Wire *wire, bool is_server)
{
    static const Protocol protocol = {pump,     open_stream, send_head, room, send_body,
                                      send_end, note_taken,  release,   clear};
    Http2 *self = g_new(Http2, 1);
    *self = (Http2){{&protocol, wire, .is_server = is_server},
                    .streams = g_hash_table_new_full(NULL, NULL, stream_free, NULL)};
    start_session(self);
    return &self->base;
}
