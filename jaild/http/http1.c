/* HTTP/1.1: llhttp reads, and one message at a time is in progress each way. */
#include <llhttp.h>
#include <string.h>

#include "jaild/http/connection.h"
#include "jaild/http/draft.h"

typedef struct {
    Connection base;
    llhttp_t parser;
    Draft draft;
    GString *name, *value, *url;
    Stream *stream;
    bool is_paused;       /* between the end of the peer's message and the stream's release */
    bool is_raw;          /* after a 101 */
    bool is_head_request; /* so the response has no body */
    bool offers_upgrade;
    bool is_old, is_last; /* the peer speaks HTTP/1.0; one side will close after this exchange */
    bool sends_chunks, has_sent_all;
    gint64 left_to_send; /* HEAD_LENGTH_UNKNOWN: any amount */
} Http1;

static void add_stream(Http1 *self)
{
    self->stream = g_new(Stream, 1);
    stream_init(self->stream, &self->base);
    self->has_sent_all = self->is_head_request = self->offers_upgrade = false;
    if (self->base.is_server)
        g_queue_push_tail(&self->base.arrivals, self->stream);
}

static int on_begin(llhttp_t *parser)
{
    Http1 *self = parser->data;
    draft_begin(&self->draft);
    g_string_truncate(self->url, 0);
    return 0;
}

static int collect(Http1 *self, GString *text, const char *untrusted_bytes, size_t length)
{
    g_string_append_len(text, untrusted_bytes, (gssize)length);
    return draft_count(&self->draft, length) ? 0 : -1;
}

static int on_url(llhttp_t *parser, const char *bytes, size_t length)
{
    return collect(parser->data, ((Http1 *)parser->data)->url, bytes, length);
}

static int on_name(llhttp_t *parser, const char *bytes, size_t length)
{
    return collect(parser->data, ((Http1 *)parser->data)->name, bytes, length);
}

static int on_value(llhttp_t *parser, const char *bytes, size_t length)
{
    return collect(parser->data, ((Http1 *)parser->data)->value, bytes, length);
}

static int on_field_complete(llhttp_t *parser)
{
    Http1 *self = parser->data;
    bool added =
        draft_add_field(&self->draft, self->name->str, self->name->len, self->value->str, self->value->len);
    g_string_truncate(self->name, 0);
    g_string_truncate(self->value, 0);
    return added ? 0 : -1;
}

enum {
    BODY_AS_FRAMED,
    BODY_NONE,
};

static int accept_request(Http1 *self)
{
    const char *method = llhttp_method_name(self->parser.method);
    if (self->is_old && head_get(self->draft.head, "transfer-encoding"))
        draft_fail(&self->draft, 400, "the length of its body can be read in more than one way");
    draft_set_method(&self->draft, method, strlen(method));
    draft_set_target(&self->draft, self->url->str, self->url->len);
    Head *head = draft_finish(&self->draft);
    if (!head)
        return -1;
    if (head->has_body)
        g_clear_pointer(&head->upgrade, g_free);
    add_stream(self);
    self->stream->head = head;
    self->is_head_request = strcmp(method, "HEAD") == 0;
    return BODY_AS_FRAMED;
}

static int accept_response(Http1 *self)
{
    int status = self->parser.status_code;
    g_autoptr(Head) head = draft_finish(&self->draft);
    if (!head || status < 100 || (status == 101 && !(self->offers_upgrade && head->upgrade)))
        return -1;
    if (status < 200 && status != 101)
        return BODY_NONE;
    self->is_raw = status == 101;
    if (!self->is_raw)
        g_clear_pointer(&head->upgrade, g_free);
    head->status = status;
    bool is_bare = self->is_raw || self->is_head_request || status == 204 || status == 304;
    head->has_body = !is_bare && head->length != 0;
    self->stream->head = g_steal_pointer(&head);
    return is_bare ? BODY_NONE : BODY_AS_FRAMED;
}

static int on_head_complete(llhttp_t *parser)
{
    Http1 *self = parser->data;
    if (parser->http_major != 1)
        return -1;
    parser->upgrade = 0; /* only a 101 ends the parsing */
    self->is_old = parser->http_minor == 0;
    int framing = self->base.is_server ? accept_request(self) : accept_response(self);
    self->is_last |= self->is_old || (parser->flags & F_CONNECTION_CLOSE);
    if (framing >= 0)
        draft_begin(&self->draft); /* for trailers */
    return framing;
}

static int on_body(llhttp_t *parser, const char *bytes, size_t length)
{
    g_byte_array_append(((Http1 *)parser->data)->stream->inbox, (const guint8 *)bytes, (guint)length);
    return 0;
}

static int on_complete(llhttp_t *parser)
{
    Http1 *self = parser->data;
    if (!self->stream->head) /* an interim response */
        return 0;
    if (self->draft.head->fields->len > 0)
        self->stream->trailers = draft_finish(&self->draft);
    self->stream->has_ended = !self->is_raw;
    self->is_paused = true;
    return HPE_PAUSED;
}

static void note_malformed(Http1 *self)
{
    self->is_paused = self->is_last = true;
    draft_fail(&self->draft, 400, "it is not well-formed HTTP/1.1, or its framing is ambiguous");
    bool can_be_answered = !self->stream;
    if (can_be_answered)
        add_stream(self);
    self->stream->is_broken = !can_be_answered;
    self->stream->fault = self->draft.fault;
    self->stream->fault_status = self->draft.fault_status;
}

static bool parse(Http1 *self)
{
    GByteArray *input = self->base.wire->input;
    Stream *stream = self->stream;
    if (input->len == 0 || (stream && stream->inbox->len >= WIRE_BLOCK) || (self->is_paused && !self->is_raw))
        return false;
    size_t used = input->len;
    if (stream && self->is_raw) {
        g_byte_array_append(stream->inbox, input->data, input->len);
    } else {
        const char *untrusted_bytes = (const char *)input->data;
        llhttp_errno_t result = llhttp_execute(&self->parser, untrusted_bytes, input->len);
        if (result == HPE_PAUSED)
            used = (size_t)(llhttp_get_error_pos(&self->parser) - untrusted_bytes);
        else if (result != HPE_OK)
            note_malformed(self);
    }
    g_byte_array_remove_range(input, 0, (guint)used);
    return true;
}

static bool note_end_of_input(Http1 *self)
{
    Stream *stream = self->stream;
    const Wire *wire = self->base.wire;
    if (stream->has_ended || stream->is_broken || stream->fault || wire->input->len > 0 || !wire->has_ended)
        return false;
    bool runs_to_the_close =
        self->is_raw || (!self->base.is_server && stream->head && llhttp_message_needs_eof(&self->parser));
    stream->has_ended = runs_to_the_close && !wire->was_cut;
    stream->is_broken = !stream->has_ended;
    self->is_last = true;
    return true;
}

static bool pump(Connection *connection)
{
    Http1 *self = (Http1 *)connection;
    const Wire *wire = connection->wire;
    if (connection->is_spent)
        return false;
    /* What a server sends unasked would be taken for the answer to the next request. */
    if (!self->stream && (wire->input->len > 0 ? !connection->is_server : wire->has_ended))
        return connection->is_spent = true;
    bool has_news = parse(self);
    if (!self->stream)
        return has_news;
    /* Without TLS, a client that has said all may close its own side and still wait. */
    bool client_is_gone = connection->is_server &&
                          (wire->is_deaf || wire->was_cut || (wire->has_ended && wire->tls && !self->is_raw));
    if (client_is_gone && !self->stream->is_broken)
        has_news = self->stream->is_broken = true;
    return note_end_of_input(self) || has_news;
}

static Stream *open_stream(Connection *connection)
{
    Http1 *self = (Http1 *)connection;
    if (self->stream || connection->wire->has_ended || connection->wire->input->len > 0)
        return NULL;
    add_stream(self);
    return self->stream;
}

static const char *reason_phrase(int status)
{
    static const struct {
        int status;
        const char *phrase;
    } phrases[] = {
#define PHRASE(number, name, words) {number, #words},
        HTTP_STATUS_MAP(PHRASE)
#undef PHRASE
    };
    for (size_t i = 0; i < G_N_ELEMENTS(phrases); i++)
        if (phrases[i].status == status)
            return phrases[i].phrase;
    return "UNKNOWN";
}

static void write_status_line(GString *text, int status)
{
    g_string_printf(text, "HTTP/1.1 %d ", status);
    /* llhttp spells it NOT_FOUND. */
    const char *phrase = reason_phrase(status);
    for (size_t i = 0; phrase[i]; i++) {
        bool stays = i == 0 || phrase[i - 1] == '_' || status == 200;
        g_string_append_c(text, phrase[i] == '_' ? ' ' : stays ? phrase[i] : g_ascii_tolower(phrase[i]));
    }
    g_string_append(text, "\r\n");
}

static void write_fields(GString *text, const Head *head)
{
    for (guint i = 0; head && i < head->fields->len; i++)
        g_string_append_printf(text, "%s: %s\r\n", head_field(head, i)->name, head_field(head, i)->value);
}

static void begin_response(Http1 *self, const Head *head)
{
    Stream *stream = self->stream;
    self->is_raw = head->status == 101;
    self->is_last |= !stream->has_ended;
    stream->has_ended &= !self->is_raw;
}

static void send_head(Stream *stream, const Head *head)
{
    Http1 *self = (Http1 *)stream->connection;
    g_autoptr(GString) text = g_string_new(NULL);
    if (self->base.is_server)
        write_status_line(text, head->status);
    else
        g_string_printf(text, "%s %s HTTP/1.1\r\nHost: %s\r\n", head->method, head->target, head->authority);
    write_fields(text, head);

    bool is_interim = head->status == 100;
    if (!self->base.is_server) {
        self->is_head_request = strcmp(head->method, "HEAD") == 0;
        self->offers_upgrade = head->upgrade != NULL;
    } else if (!is_interim) {
        begin_response(self, head);
    }
    bool has_body = head->has_body && !(self->base.is_server && self->is_head_request);
    self->left_to_send = has_body ? head->length : 0;
    self->sends_chunks = has_body && head->length < 0 && !self->is_old;
    if (self->sends_chunks)
        g_string_append(text, "Transfer-Encoding: chunked\r\n");
    else if (head->length >= 0)
        g_string_append_printf(text, "Content-Length: %" G_GINT64_FORMAT "\r\n", head->length);
    if (head->upgrade)
        g_string_append_printf(text, "Connection: Upgrade\r\nUpgrade: %s\r\n", head->upgrade);
    else if (self->is_last && !is_interim)
        g_string_append(text, "Connection: close\r\n");
    g_string_append(text, "\r\n");
    wire_write(self->base.wire, text->str, text->len);
}

static size_t room(const Stream *stream)
{
    return wire_room(stream->connection->wire);
}

static void send_body(Stream *stream, const guint8 *bytes, size_t length)
{
    Http1 *self = (Http1 *)stream->connection;
    /* A byte past the stated length would be the start of a request that nobody checked. */
    if (!self->is_raw && self->left_to_send >= 0) {
        length = MIN(length, (size_t)self->left_to_send);
        self->left_to_send -= (gint64)length;
    }
    if (!self->sends_chunks) {
        wire_write(self->base.wire, bytes, length);
        return;
    }
    g_autoptr(GString) chunk = g_string_sized_new(length + 16);
    g_string_printf(chunk, "%zx\r\n", length);
    g_string_append(g_string_append_len(chunk, (const char *)bytes, (gssize)length), "\r\n");
    wire_write(self->base.wire, chunk->str, chunk->len);
}

static void send_end(Stream *stream, const Head *trailers)
{
    Http1 *self = (Http1 *)stream->connection;
    self->has_sent_all = self->left_to_send <= 0;
    if (self->is_raw) {
        wire_finish(self->base.wire);
    } else if (self->sends_chunks) {
        g_autoptr(GString) text = g_string_new("0\r\n");
        write_fields(text, trailers);
        g_string_append(text, "\r\n");
        wire_write(self->base.wire, text->str, text->len);
    }
}

static const llhttp_settings_t settings = {
    .on_message_begin = on_begin,
    .on_url = on_url,
    .on_header_field = on_name,
    .on_header_value = on_value,
    .on_header_value_complete = on_field_complete,
    .on_headers_complete = on_head_complete,
    .on_body = on_body,
    .on_message_complete = on_complete,
};

static void start_parser(Http1 *self)
{
    llhttp_init(&self->parser, self->base.is_server ? HTTP_REQUEST : HTTP_RESPONSE, &settings);
    self->parser.data = self;
    self->is_paused = false;
    draft_clear(&self->draft);
}

static void release(Stream *stream)
{
    Http1 *self = (Http1 *)stream->connection;
    self->base.is_spent =
        self->is_last || self->is_raw || !self->has_sent_all || !stream->has_ended || stream->is_broken;
    stream_clear(stream);
    g_clear_pointer(&self->stream, g_free);
    start_parser(self);
}

static void clear(Connection *connection)
{
    Http1 *self = (Http1 *)connection;
    draft_clear(&self->draft);
    g_string_free(self->name, TRUE);
    g_string_free(self->value, TRUE);
    g_string_free(self->url, TRUE);
}

Connection *http1_new(Wire *wire, bool is_server)
{
    static const Protocol protocol = {pump,     open_stream, send_head, room, send_body,
                                      send_end, NULL,        release,   clear};
    Http1 *self = g_new(Http1, 1);
    *self = (Http1){{&protocol, wire, .is_server = is_server},
                    .name = g_string_new(NULL),
                    .value = g_string_new(NULL),
                    .url = g_string_new(NULL)};
    start_parser(self);
    return &self->base;
}
