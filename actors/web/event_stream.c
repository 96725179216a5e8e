#include "actors/web/event_stream.h"

#include <stdio.h>
#include <string.h>

#include "common/base/clock.h"

#define BACKLOG_BYTES (256 * KIB)
#define CHUNK_BYTES (32 * KIB)
/* Keeps proxies from closing it, and finds out that a reader has left. */
#define PING_MS 5000

struct event_stream {
    struct exchange *exchange;
    GString *backlog;
    size_t sent; /* of the backlog */
    int64_t ping_ms;
    bool is_finished;
};

static void empty(struct event_stream *stream)
{
    g_string_truncate(stream->backlog, 0);
    stream->sent = 0;
}

static ssize_t read_stream(void *context, UNUSED uint64_t position, char *chunk, size_t room)
{
    struct event_stream *stream = context;
    size_t size = MIN(room, stream->backlog->len - stream->sent);
    if (!size && stream->is_finished)
        return MHD_CONTENT_READER_END_OF_STREAM;
    if (!size)
        exchange_suspend(stream->exchange);
    memcpy(chunk, stream->backlog->str + stream->sent, size);
    stream->sent += size;
    if (stream->sent == stream->backlog->len)
        empty(stream);
    return (ssize_t)size;
}

void event_stream_open(struct exchange *exchange)
{
    g_assert(exchange->is_held || !exchange->connection);
    struct event_stream *stream = exchange->stream = g_new(struct event_stream, 1);
    *stream = (struct event_stream){exchange, g_string_new(NULL),
                                    .ping_ms = clock_monotonic_ms() + PING_MS};
    if (!exchange->connection)
        return;
    exchange_add_header(exchange, "X-Accel-Buffering", "no");
    exchange_respond(exchange, MHD_HTTP_OK, "text/event-stream",
                     MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, CHUNK_BYTES, read_stream,
                                                       stream, NULL));
}

void event_stream_destroy(struct event_stream *stream)
{
    if (!stream)
        return;
    g_string_free(stream->backlog, TRUE);
    g_free(stream);
}

void event_stream_printf(struct event_stream *stream, const char *format, ...)
{
    if (stream->is_finished || !stream->exchange->connection)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_string_append_vprintf(stream->backlog, format, arguments);
    va_end(arguments);
    exchange_wake(stream->exchange);
}

void event_stream_send(struct event_stream *stream, const json_t *value)
{
    if (stream->is_finished)
        return;
    g_autofree char *line = json_to_line(value);
    if (!stream->exchange->connection) {
        fputs(line, stdout);
        fflush(stdout);
        return;
    }
    g_string_append(stream->backlog, "data: ");
    g_string_append(stream->backlog, line);
    g_string_append_c(stream->backlog, '\n');
    exchange_wake(stream->exchange);
}

bool event_stream_has_room(const struct event_stream *stream)
{
    return stream->backlog->len < BACKLOG_BYTES;
}

void event_stream_finish(struct event_stream *stream)
{
    stream->is_finished = true;
    exchange_wake(stream->exchange);
}

void event_stream_cut(struct event_stream *stream)
{
    empty(stream);
    event_stream_finish(stream);
}

void event_stream_ping(struct event_stream *stream)
{
    if (clock_monotonic_ms() < stream->ping_ms || stream->backlog->len)
        return;
    stream->ping_ms = clock_monotonic_ms() + PING_MS;
    event_stream_printf(stream, ":\n\n");
}
