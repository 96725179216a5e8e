/* events.c - server-sent events. A reader that is slow is given nothing until it has room again,
 * and then goes on from the journal. */
#include "actors/web/api/api.h"

#include <inttypes.h>
#include <string.h>

#include "common/base/clock.h"

#define STREAMS_MAX 256
/* A stream holds at most this and one page of the journal. */
#define BACKLOG_BYTES (256 * KIB)
#define CHUNK_BYTES (32 * KIB)
/* Keeps proxies from closing it. It is also only by writing that a reader is found to have left. */
#define PING_MS 5000

struct stream {
    struct exchange *exchange;
    struct feed_reader reader;
    GString *backlog;
    size_t sent; /* of the backlog */
    int64_t ping_ms;
    bool has_ended;
};

static bool has_room(const void *context)
{
    return ((const struct stream *)context)->backlog->len < BACKLOG_BYTES;
}

static void send_data(struct stream *stream, const struct part *parts, size_t part_count)
{
    g_autoptr(json_t) value = parts_to_json(parts, part_count);
    g_autofree char *line = json_to_line(value);
    g_string_append(stream->backlog, "data: ");
    g_string_append(stream->backlog, line);
    g_string_append_c(stream->backlog, '\n');
    exchange_wake(stream->exchange);
}

static void on_record(void *context, const struct record *record)
{
    struct stream *stream = context;
    struct part parts[RECORD_PART_COUNT];
    record_parts(record, parts);
    g_string_append_printf(stream->backlog, "id: %" PRId64 "\n", record->seq);
    send_data(stream, parts, RECORD_PART_COUNT);
}

static void on_delta(void *context, const struct msg *delta)
{
    struct stream *stream = context;
    struct part parts[MSG_PART_COUNT];
    msg_parts(delta, parts);
    g_string_append(stream->backlog, "event: delta\n");
    send_data(stream, parts, MSG_PART_COUNT);
}

/* A reader that joins in the middle of a model call gets the text so far. */
static void send_drafts(void *context)
{
    struct stream *stream = context;
    drafts_replay(stream->exchange->gateway->drafts, stream->reader.run, on_delta, stream);
}

static ssize_t read_stream(void *context, UNUSED uint64_t position, char *chunk, size_t room)
{
    struct stream *stream = context;
    size_t size = MIN(room, stream->backlog->len - stream->sent);
    if (stream->has_ended)
        return MHD_CONTENT_READER_END_OF_STREAM;
    if (!size)
        exchange_suspend(stream->exchange);
    memcpy(chunk, stream->backlog->str + stream->sent, size);
    stream->sent += size;
    if (stream->sent == stream->backlog->len) {
        g_string_truncate(stream->backlog, 0);
        stream->sent = 0;
    }
    return (ssize_t)size;
}

static void tick(struct exchange *exchange, bool closing)
{
    struct stream *stream = exchange->state;
    stream->has_ended |=
        closing || !tokens_still_valid(exchange->gateway->client->home, &exchange->bearer);
    if (clock_monotonic_ms() >= stream->ping_ms && !stream->backlog->len) {
        stream->ping_ms = clock_monotonic_ms() + PING_MS;
        g_string_append(stream->backlog, ":\n\n");
    }
    if (stream->has_ended || stream->backlog->len)
        exchange_wake(exchange);
}

static void end_stream(struct exchange *exchange)
{
    struct stream *stream = exchange->state;
    exchange->gateway->streams--;
    feed_remove_reader(&stream->reader);
    g_string_free(stream->backlog, TRUE);
}

static void begin_stream(struct exchange *exchange, UNUSED const struct msg *answer)
{
    struct stream *stream = exchange->state;
    if (exchange->gateway->streams == STREAMS_MAX) {
        exchange_fail(exchange, MHD_HTTP_SERVICE_UNAVAILABLE, "%d streams are open already",
                      STREAMS_MAX);
        return;
    }
    exchange->gateway->streams++;
    /* An id with no data is no event, but gives a reader that sees none a place to resume from. */
    stream->backlog = g_string_new(NULL);
    g_string_printf(stream->backlog, "retry: 1000\nid: %" PRId64 "\n\n", stream->reader.seq);
    stream->ping_ms = clock_monotonic_ms() + PING_MS;
    feed_add_reader(exchange->gateway->feed, &stream->reader);
    exchange->tick = tick;
    exchange->end = end_stream;
    struct MHD_Response *response =
        MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, CHUNK_BYTES, read_stream, stream, NULL);
    MHD_add_response_header(response, "X-Accel-Buffering", "no");
    exchange_respond(exchange, MHD_HTTP_OK, "text/event-stream", response);
}

void api_events(struct exchange *exchange)
{
    const char *run = exchange_parameter(exchange, "run");
    int64_t after = run ? 0 : exchange->gateway->feed->main.seq;
    unsigned deltas = false;
    if (!exchange_number(exchange, "after", exchange_parameter(exchange, "after"), 0, SHAPE_INT_MAX,
                         &after) ||
        !exchange_number(exchange, "Last-Event-ID", exchange_header(exchange, "Last-Event-ID"), 0,
                         SHAPE_INT_MAX, &after) ||
        !exchange_choice(exchange, "deltas", exchange_parameter(exchange, "deltas"),
                         (const char *[]){"false", "true", NULL}, &deltas))
        return;
    struct stream *stream = exchange->state = arena_new(exchange->arena, struct stream, 1);
    *stream = (struct stream){exchange,
                              {run,
                               after,
                               {on_record, deltas ? on_delta : NULL, stream, has_room,
                                run && deltas ? send_drafts : NULL}}};
    if (run)
        exchange_ask(exchange, (struct msg){.type = MSG_SHOW, .run = run, .show.bare = true},
                     MHD_HTTP_NOT_FOUND, begin_stream);
    else
        begin_stream(exchange, NULL);
}
