#include "jaild/gateway/tunnel.h"

#define LINGER_SECONDS 2

static bool move(Wire *from, Wire *to)
{
    bool has_news = wire_fill(from);
    if (from->input->len > 0 && wire_room(to) > 0) {
        wire_write(to, from->input->data, from->input->len);
        g_byte_array_set_size(from->input, 0);
        has_news = true;
    }
    if (from->has_ended && from->input->len == 0)
        wire_finish(to);
    return wire_flush(to) || has_news;
}

/* A side that no longer listens may still have last words to deliver. */
static bool is_gone(const Wire *wire)
{
    return wire->has_ended && wire->input->len == 0 && (wire->was_cut || wire->is_deaf || wire->is_finished);
}

void tunnel_run(Wire *first, Wire *second)
{
    while (!is_gone(first) && !is_gone(second)) {
        bool has_news = move(first, second);
        has_news |= move(second, first);
        struct pollfd watches[] = {wire_watch(first), wire_watch(second)};
        if (!has_news)
            poll(watches, G_N_ELEMENTS(watches), -1);
    }
    wire_linger(is_gone(first) ? second : first, LINGER_SECONDS);
}
