#include "tests/unit/unit.h"

#include <signal.h>
#include <sys/socket.h>

#include "common/mux.h"

typedef struct {
    Mux *server, *client;
    GArray *accepted; /* our ends of the server's streams */
    const char *closed;
} Pair;

static void make_sockets(int *pair)
{
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair), 0);
}

static int accept_stream(const char *name, gpointer data)
{
    int ends[2];
    if (strcmp(name, "wanted") != 0)
        return -1;
    make_sockets(ends);
    g_array_append_val(((Pair *)data)->accepted, ends[1]);
    return ends[0];
}

static void on_closed(const char *reason, gpointer data)
{
    ((Pair *)data)->closed = reason;
}

static void settle(void)
{
    while (g_main_context_iteration(NULL, FALSE))
        ;
}

static int set_up(void **state)
{
    int wire[2];
    signal(SIGPIPE, SIG_IGN);
    make_sockets(wire);
    Pair *pair = *state = g_new0(Pair, 1);
    pair->accepted = g_array_new(FALSE, FALSE, sizeof(int));
    g_array_set_clear_func(pair->accepted, (GDestroyNotify)fd_clear);
    pair->server = mux_new_server(wire[0], accept_stream, on_closed, pair);
    pair->client = mux_new_client(wire[1], on_closed, pair);
    return 0;
}

static int tear_down(void **state)
{
    g_autofree Pair *pair = *state;
    mux_free(pair->server);
    mux_free(pair->client);
    g_array_unref(pair->accepted);
    return 0;
}

static int open_stream(Pair *pair, const char *name)
{
    int ends[2];
    make_sockets(ends);
    mux_open(pair->client, name, ends[0], dup(ends[0]));
    settle();
    return ends[1];
}

static int *last_accepted(Pair *pair)
{
    return &g_array_index(pair->accepted, int, pair->accepted->len - 1);
}

static void assert_reads(int fd, const char *expected)
{
    char text[16] = {0};
    settle();
    assert_int_equal(read(fd, text, sizeof text - 1), strlen(expected));
    assert_string_equal(text, expected);
}

static void each_direction_ends_by_itself(void **state)
{
    autofd int near = open_stream(*state, "wanted");
    int far = *last_accepted(*state);
    assert_int_equal(write(near, "ask", 3), 3);
    shutdown(near, SHUT_WR);
    assert_reads(far, "ask");
    assert_reads(far, "");
    assert_int_equal(write(far, "answer", 6), 6);
    shutdown(far, SHUT_WR);
    assert_reads(near, "answer");
    assert_reads(near, "");
}

static void a_full_stream_holds_up_no_other_and_loses_nothing(void **state)
{
    static char block[16 * 1024];
    autofd int stalled = open_stream(*state, "wanted");
    int stalled_far = *last_accepted(*state);
    ssize_t unread = 0;
    for (ssize_t done; (done = write(stalled, block, sizeof block)) > 0; settle()) {
        unread += done;
        assert_true(unread < 8 << 20);
    }
    autofd int other = open_stream(*state, "wanted");
    assert_int_equal(write(other, "key", 3), 3);
    assert_reads(*last_accepted(*state), "key");
    for (ssize_t done; (done = read(stalled_far, block, sizeof block)) > 0; settle())
        unread -= done;
    assert_int_equal(unread, 0);
}

static void an_early_answer_arrives_before_the_broken_pipe(void **state)
{
    autofd int near = open_stream(*state, "wanted");
    assert_int_equal(write(*last_accepted(*state), "no", 2), 2);
    fd_clear(last_accepted(*state));
    assert_int_equal(write(near, "pack", 4), 4);
    assert_reads(near, "no");
    assert_int_equal(write(near, "more", 4), -1);
}

static void unknown_and_overlong_names_are_refused(void **state)
{
    g_autofree char *overlong = g_strnfill(1000, 'w');
    autofd int unknown = open_stream(*state, "unwanted");
    autofd int long_named = open_stream(*state, overlong);
    assert_reads(unknown, "");
    assert_reads(long_named, "");
    assert_null(((Pair *)*state)->closed);
}

static void streams_are_limited(void **state)
{
    Pair *pair = *state;
    for (int i = 0; i < MUX_MAX_STREAMS + 10; i++)
        mux_open(pair->client, "wanted", -1, -1);
    settle();
    assert_int_equal(pair->accepted->len, MUX_MAX_STREAMS);
}

static void garbage_ends_the_connection(void **state)
{
    Pair *pair = *state;
    int wire[2];
    make_sockets(wire);
    autofd int guest = wire[1];
    Mux *server = mux_new_server(wire[0], accept_stream, on_closed, pair);
    assert_int_equal(write(guest, "GET / HTTP/1.1\r\n", 16), 16);
    settle();
    assert_string_equal(pair->closed, "the other end broke the channel's protocol");
    mux_free(server);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(each_direction_ends_by_itself, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_full_stream_holds_up_no_other_and_loses_nothing, set_up, tear_down),
        cmocka_unit_test_setup_teardown(an_early_answer_arrives_before_the_broken_pipe, set_up, tear_down),
        cmocka_unit_test_setup_teardown(unknown_and_overlong_names_are_refused, set_up, tear_down),
        cmocka_unit_test_setup_teardown(streams_are_limited, set_up, tear_down),
        cmocka_unit_test_setup_teardown(garbage_ends_the_connection, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
