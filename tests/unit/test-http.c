#include "tests/unit/unit.h"

#include <string.h>
#include <sys/socket.h>

#include "jaild/http/connection.h"

typedef Connection *(*Maker)(Wire *wire, bool is_server);

static Connection *connect_to(int *peer, Maker make, bool is_server)
{
    int pair[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);
    *peer = pair[1];
    return make(wire_new(pair[0]), is_server);
}

static void settle(Connection *first, Connection *second)
{
    while (connection_pump(first) + (second && connection_pump(second)) > 0)
        continue;
}

static void feed(Connection *connection, int peer, const char *text, size_t step)
{
    for (size_t at = 0; at < strlen(text); at += step) {
        assert_true(write(peer, text + at, MIN(step, strlen(text) - at)) > 0);
        settle(connection, NULL);
    }
}

static Head *request_new(const char *method, gint64 length)
{
    Head *head = head_new();
    head->method = g_strdup(method);
    head->target = g_strdup("/");
    head->authority = g_strdup("a.test");
    head->length = length;
    head->has_body = length != 0;
    return head;
}

static void a_request_reads_the_same_however_it_is_split(void **state)
{
    static const char text[] =
        "POST /caf%c3%a9 HTTP/1.1\r\nHost: a.test\r\nConnection: X-Hop\r\nX-Hop: 1\r\nEmpty:\r\n"
        "Transfer-Encoding: chunked\r\n\r\n2\r\nab\r\n1;x=y\r\nc\r\n0\r\nSum: 3\r\n\r\n"
        "GET /next HTTP/1.1\r\nHost: a.test\r\n\r\n";
    for (size_t step = 1; step < sizeof text; step += 7) {
        autofd int peer = -1;
        g_autoptr(Connection) server = connect_to(&peer, http1_new, true);
        feed(server, peer, text, step);
        assert_int_equal(server->arrivals.length, 1);
        const Stream *stream = g_queue_peek_head(&server->arrivals);
        assert_true(stream->has_ended && stream->head->has_body);
        assert_string_equal(stream->head->target, "/caf%c3%a9");
        assert_int_equal(stream->head->fields->len, 1);
        assert_string_equal(head_get(stream->head, "empty"), "");
        assert_int_equal(stream->inbox->len, 3);
        assert_memory_equal(stream->inbox->data, "abc", 3);
        assert_string_equal(head_get(stream->trailers, "sum"), "3");
    }
}

static void no_byte_is_sent_past_the_stated_length(void **state)
{
    autofd int peer = -1;
    g_autoptr(Connection) client = connect_to(&peer, http1_new, false);
    g_autoptr(Head) request = request_new("PUT", 2);
    Stream *stream = connection_open(client);
    stream_send_head(stream, request);
    stream_send_body(stream, (const guint8 *)"okGET /", 7);
    settle(client, NULL);
    char sent[200] = "";
    assert_true(read(peer, sent, sizeof sent - 1) > 0);
    assert_string_equal(sent, "PUT / HTTP/1.1\r\nHost: a.test\r\nContent-Length: 2\r\n\r\nok");
    stream_release(stream);
    assert_null(connection_open(client));
}

static void a_server_that_says_more_than_it_was_asked_is_not_used_again(void **state)
{
    static const char *const extras[] = {"", "HTTP/1.1 200 OK\r\n"};
    for (size_t i = 0; i < G_N_ELEMENTS(extras); i++) {
        autofd int peer = -1;
        g_autoptr(Connection) client = connect_to(&peer, http1_new, false);
        g_autoptr(Head) request = request_new("HEAD", 0);
        Stream *stream = connection_open(client);
        stream_send_head(stream, request);
        stream_send_end(stream, NULL);
        feed(client, peer, "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n", 100);
        feed(client, peer, extras[i], 100);
        assert_true(stream->has_ended && !stream->head->has_body && stream->head->length == 9);
        stream_release(stream);
        settle(client, NULL);
        assert_int_equal(client->is_spent, i == 1);
    }
}

static void an_upgrade_that_was_not_asked_for_is_a_fault(void **state)
{
    autofd int peer = -1;
    g_autoptr(Connection) client = connect_to(&peer, http1_new, false);
    g_autoptr(Head) request = request_new("GET", 0);
    Stream *stream = connection_open(client);
    stream_send_head(stream, request);
    feed(client, peer, "HTTP/1.1 101 Go\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n", 100);
    assert_true(stream->is_broken && !stream->head);
    stream_release(stream);
}

static void a_reader_that_takes_nothing_stops_the_sender(void **state)
{
    const Maker makers[] = {http1_new, http2_new};
    static const guint8 block[WIRE_BLOCK];
    for (size_t i = 0; i < G_N_ELEMENTS(makers); i++) {
        int peer = -1;
        g_autoptr(Connection) client = connect_to(&peer, makers[i], false);
        g_autoptr(Connection) server = makers[i](wire_new(peer), true);
        g_autoptr(Head) request = request_new("PUT", HEAD_LENGTH_UNKNOWN);
        Stream *out = connection_open(client);
        stream_send_head(out, request);
        size_t sent = 0;
        for (; stream_room(out) > 0 && sent < 8 << 20; sent += sizeof block) {
            stream_send_body(out, block, sizeof block);
            settle(client, server);
        }
        assert_true(sent < 1 << 20);
        stream_send_end(out, NULL);
        Stream *in = g_queue_peek_head(&server->arrivals);
        for (; in->inbox->len > 0; settle(client, server)) {
            sent -= in->inbox->len;
            stream_take(in, in->inbox->len);
        }
        assert_true(in->has_ended && sent == 0);
        stream_release(out);
    }
}

static void http2_streams_may_be_dropped_at_any_point(void **state)
{
    int peer = -1;
    g_autoptr(Connection) client = connect_to(&peer, http2_new, false);
    g_autoptr(Connection) server = http2_new(wire_new(peer), true);
    g_autoptr(Head) request = request_new("POST", HEAD_LENGTH_UNKNOWN);
    for (int round = 0; round < 3 * HTTP_MAX_STREAMS; round++) {
        Stream *out = connection_open(client);
        if (round % 3 > 0)
            stream_send_head(out, request);
        if (round % 3 > 1)
            settle(client, server);
        stream_release(out);
        settle(client, server);
        Stream *in = g_queue_pop_head(&server->arrivals);
        assert_int_equal(in != NULL, round % 3 > 1);
        assert_true(!in || in->is_broken);
        g_clear_pointer(&in, stream_release);
    }
    assert_true(client->in_use == 0 && server->in_use == 0 && !server->is_spent);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_request_reads_the_same_however_it_is_split),
        cmocka_unit_test(no_byte_is_sent_past_the_stated_length),
        cmocka_unit_test(a_server_that_says_more_than_it_was_asked_is_not_used_again),
        cmocka_unit_test(an_upgrade_that_was_not_asked_for_is_a_fault),
        cmocka_unit_test(a_reader_that_takes_nothing_stops_the_sender),
        cmocka_unit_test(http2_streams_may_be_dropped_at_any_point),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
