#include "jaild/http/connection.h"

void connection_free(Connection *connection)
{
    while (connection->arrivals.head)
        stream_release(g_queue_pop_head(&connection->arrivals));
    connection->protocol->clear(connection);
    wire_free(connection->wire);
    g_free(connection);
}

bool connection_pump(Connection *connection)
{
    bool has_news = wire_flush(connection->wire);
    has_news |= wire_fill(connection->wire);
    has_news |= connection->protocol->pump(connection);
    has_news |= wire_flush(connection->wire);
    return has_news;
}

Stream *connection_open(Connection *connection)
{
    return connection->is_spent ? NULL : connection->protocol->open(connection);
}

void stream_send_head(Stream *stream, const Head *head)
{
    stream->connection->protocol->send_head(stream, head);
}

void stream_send_body(Stream *stream, const guint8 *bytes, size_t length)
{
    if (length > 0)
        stream->connection->protocol->send_body(stream, bytes, length);
}

void stream_send_end(Stream *stream, const Head *trailers)
{
    stream->connection->protocol->send_end(stream, trailers);
}

size_t stream_room(const Stream *stream)
{
    return stream->connection->protocol->room(stream);
}

void stream_take(Stream *stream, size_t length)
{
    g_byte_array_remove_range(stream->inbox, 0, (guint)length);
    if (length > 0 && stream->connection->protocol->note_taken)
        stream->connection->protocol->note_taken(stream, length);
}

void stream_release(Stream *stream)
{
    stream->connection->in_use--;
    stream->connection->protocol->release(stream);
}

void stream_init(Stream *stream, Connection *connection)
{
    *stream = (Stream){connection, .inbox = g_byte_array_new()};
    connection->in_use++;
}

void stream_clear(Stream *stream)
{
    g_clear_pointer(&stream->head, head_free);
    g_clear_pointer(&stream->trailers, head_free);
    g_clear_pointer(&stream->inbox, g_byte_array_unref);
}
