#include "actors/client/feed.h"

#include <string.h>

#include "common/base/clock.h"

#define CHECK_MS 1000
/* So that a flood of events cannot keep the caller from its other work. */
#define PUMP_EVENTS_MAX 1024

struct feed *feed_open(struct client *client, const char *run, int64_t after_seq,
                       const struct feed_handlers *handlers, struct error *err)
{
    struct socket *socket = uplink_connect(client->uplink, SOCKET_SUBSCRIBER, NULL, err);
    if (!socket)
        return NULL;
    g_autofree char *events = g_strconcat("event.", run, NULL);
    g_autofree char *deltas = g_strconcat("delta.", run, NULL);
    socket_subscribe(socket, events);
    socket_subscribe(socket, "system.stopping");
    if (handlers->on_delta)
        socket_subscribe(socket, deltas);
    struct feed feed = {client, socket, run, *handlers, after_seq};
    return g_memdup2(&feed, sizeof feed);
}

void feed_close(struct feed *feed)
{
    if (!feed)
        return;
    socket_close(feed->socket);
    g_free(feed);
}

static void pass_on(struct feed *feed, const struct record *record)
{
    feed->seq = record->seq;
    feed->run_seq = record->run_seq;
    feed->handlers.on_record(feed->handlers.context, record);
}

int feed_catch_up(struct feed *feed, struct error *err)
{
    for (bool more = true; more;) {
        g_autoptr(Arena) arena = arena_create();
        struct msg request = {.type = MSG_HISTORY, .run = feed->run, .history = {feed->seq}};
        struct msg answer;
        if (client_ask(feed->client, request, &answer, arena, err) < 0)
            return -1;
        EACH (event, answer.events.events) {
            struct record record;
            if (record_unpack(*event, &record, arena, err) < 0)
                return -1;
            pass_on(feed, &record);
        }
        more = answer.events.more;
    }
    feed->check_ms = clock_monotonic_ms() + CHECK_MS;
    return 0;
}

static int take(struct feed *feed, const struct frames *frames, struct error *err)
{
    g_autoptr(Arena) arena = arena_create();
    const char *topic = arena_bytes(arena, frames->head.data, frames->head.size);
    struct record record;
    struct msg msg;
    if (!g_str_has_prefix(topic, "event.")) {
        if (msg_unpack(frames->body, &msg, arena, err) < 0)
            return -1;
        feed->broker_stopping |= msg.type == MSG_STOPPING;
        if (msg.type == MSG_DELTA)
            feed->handlers.on_delta(feed->handlers.context, &msg);
        return 0;
    }
    if (record_unpack(frames->body, &record, arena, err) < 0)
        return -1;
    if (record.seq <= feed->seq)
        return 0;
    if (feed->run ? record.run_seq != feed->run_seq + 1 : record.seq != feed->seq + 1)
        return feed_catch_up(feed, err);
    pass_on(feed, &record);
    return 0;
}

int feed_pump(struct feed *feed, struct error *err)
{
    struct frames frames;
    int count = 0;
    for (; count < PUMP_EVENTS_MAX && socket_read(feed->socket, &frames); count++)
        if (take(feed, &frames, err) < 0)
            return -1;
    bool due = clock_monotonic_ms() >= feed->check_ms && !feed->broker_stopping;
    return due ? feed_catch_up(feed, err) : 0;
}
