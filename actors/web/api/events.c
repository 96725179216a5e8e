/* events.c - server-sent events. A reader that is slow is given nothing until it has room again,
 * and then goes on from the journal. */
#include "actors/web/api/api.h"

#include <inttypes.h>

#include "actors/web/caller_view.h"
#include "actors/web/event_stream.h"

static bool has_room(const void *exchange)
{
    return event_stream_has_room(((const struct exchange *)exchange)->stream);
}

static void on_record(void *context, const struct record *record)
{
    struct exchange *exchange = context;
    g_autoptr(json_t) event = caller_view_event(exchange, record);
    event_stream_printf(exchange->stream, "id: %" PRId64 "\n", record->seq);
    event_stream_send(exchange->stream, event);
}

static void on_delta(void *context, const struct msg *delta)
{
    struct exchange *exchange = context;
    struct part parts[MSG_PART_COUNT];
    msg_parts(delta, parts);
    g_autoptr(json_t) value = parts_to_json(parts, MSG_PART_COUNT);
    event_stream_printf(exchange->stream, "event: delta\n");
    event_stream_send(exchange->stream, value);
}

/* A reader that joins in the middle of a model call gets the text so far. */
static void send_drafts(void *context)
{
    struct exchange *exchange = context;
    drafts_replay(exchange->gateway->drafts, exchange->reader.run, on_delta, exchange);
}

static void begin_stream(struct exchange *exchange, UNUSED const struct msg *answer)
{
    if (!exchange_hold(exchange))
        return;
    event_stream_open(exchange);
    /* An id with no data is no event, but gives a reader that sees none a place to resume from. */
    event_stream_printf(exchange->stream, "retry: 1000\nid: %" PRId64 "\n\n", exchange->reader.seq);
    feed_add_reader(exchange->gateway->feed, &exchange->reader);
}

static void find_run(struct exchange *exchange)
{
    exchange_ask(exchange,
                 (struct msg){.type = MSG_SHOW, .run = exchange->reader.run, .show.bare = true},
                 MHD_HTTP_NOT_FOUND, begin_stream);
}

void api_events(struct exchange *exchange)
{
    const char *run = exchange_parameter(exchange, "run");
    int64_t after = run ? 0 : exchange->gateway->feed->main.seq;
    bool deltas = false;
    if (!exchange_number(exchange, "after", exchange_parameter(exchange, "after"), 0, SHAPE_INT_MAX,
                         &after) ||
        !exchange_number(exchange, "Last-Event-ID", exchange_header(exchange, "Last-Event-ID"), 0,
                         SHAPE_INT_MAX, &after) ||
        !exchange_switch(exchange, "deltas", &deltas))
        return;
    exchange->reader = (struct feed_reader){run,
                                            after,
                                            {on_record, deltas ? on_delta : NULL, exchange,
                                             has_room, run && deltas ? send_drafts : NULL}};
    if (run)
        api_if_own_run(exchange, run, find_run);
    else if (exchange->bearer.role == PEER_CALLER)
        exchange_fail(exchange, MHD_HTTP_FORBIDDEN, "a caller follows one of its runs; give `run`");
    else
        begin_stream(exchange, NULL);
}
