#include "actors/client/feed.h"

#include "common/base/clock.h"
#include "common/base/each.h"
#include "common/protocol/topics.h"

/* A lost event is noticed when the next one comes. The last has no next one, so the journal is
 * asked after this long with no event. */
#define QUIET_MS 1000
/* So that a flood of events cannot keep the caller from its other work. */
#define DISPATCH_EVENTS_MAX 1024

static void change_text_subscription(const struct feed_reader *reader,
                                     void (*change)(struct socket *socket, const char *prefix))
{
    g_autofree char *topic = g_strconcat(TOPIC_DELTA, reader->run, NULL);
    if (reader->handlers.on_delta)
        change(reader->feed->socket, reader->handlers.is_passive ? TOPIC_DELTA_PASSIVE : topic);
}

/* A new subscription makes actors send a call's text again from its start. It is made only when
 * the reader is live, since one that is still reading the journal would drop that text. */
static void go_live(struct feed_reader *reader)
{
    reader->is_live = true;
    if (!reader->is_subscribed)
        change_text_subscription(reader, socket_subscribe);
    reader->is_subscribed = true;
}

struct feed *feed_open(struct client *client, const char *run, int64_t seq, int64_t run_seq,
                       const struct feed_handlers *handlers, struct error *err)
{
    struct socket *socket = uplink_connect(client->uplink, SOCKET_SUBSCRIBER, NULL, err);
    if (!socket)
        return NULL;
    g_autofree char *events = g_strconcat("event.", run, NULL);
    socket_subscribe(socket, events);
    socket_subscribe(socket, "system.stopping");
    struct feed *feed = g_new(struct feed, 1);
    *feed = (struct feed){client, socket, .readers = g_ptr_array_new(),
                          .main = {run, seq, *handlers, feed, run_seq}};
    go_live(&feed->main);
    return feed;
}

void feed_close(struct feed *feed)
{
    if (!feed)
        return;
    client_cancel(feed->client, &feed->main);
    socket_close(feed->socket);
    g_ptr_array_unref(feed->readers);
    g_clear_pointer(&feed->first_delta, g_bytes_unref);
    g_free(feed);
}

void feed_add_reader(struct feed *feed, struct feed_reader *reader)
{
    reader->feed = feed;
    g_ptr_array_add(feed->readers, reader);
    if (!reader->run && reader->seq >= feed->main.seq)
        go_live(reader);
}

void feed_remove_reader(struct feed_reader *reader)
{
    client_cancel(reader->feed->client, reader);
    g_ptr_array_remove_fast(reader->feed->readers, reader);
    if (reader->is_subscribed)
        change_text_subscription(reader, socket_unsubscribe);
}

static bool wants_run(const struct feed_reader *reader, const char *run)
{
    return !reader->run || g_strcmp0(reader->run, run) == 0;
}

static bool has_room(const struct feed_reader *reader)
{
    return !reader->handlers.has_room || reader->handlers.has_room(reader->handlers.context);
}

static void fall_behind(struct feed_reader *reader)
{
    reader->is_live = false;
    reader->has_missed = true;
}

static void deliver(void *context, const struct record *record)
{
    struct feed_reader *reader = context;
    if (record->seq <= reader->seq)
        return;
    reader->seq = record->seq;
    reader->run_seq = record->run_seq;
    reader->handlers.on_record(reader->handlers.context, record);
}

static void deliver_to_all(void *context, const struct record *record)
{
    struct feed *feed = ((struct feed_reader *)context)->feed;
    feed->check_ms = clock_monotonic_ms() + QUIET_MS;
    deliver(&feed->main, record);
    EACH_IN (struct feed_reader, reader, feed->readers) {
        if (!wants_run(reader, record->run))
            continue;
        if (reader->is_live && has_room(reader))
            deliver(reader, record);
        else
            fall_behind(reader);
    }
}

static void deliver_delta(const struct feed_reader *reader, const struct msg *delta)
{
    if (reader->handlers.on_delta && reader->is_live && wants_run(reader, delta->run) &&
        has_room(reader))
        reader->handlers.on_delta(reader->handlers.context, delta);
}

static void on_history(void *context, const struct msg *page)
{
    struct feed_reader *reader = context;
    struct feed *feed = reader->feed;
    bool is_main = reader == &feed->main;
    reader->is_fetching = false;
    bool more =
        paging_read_history(page, is_main ? deliver_to_all : deliver, reader, &feed->problem);
    if (is_main)
        feed->check_ms = clock_monotonic_ms() + QUIET_MS;
    if (more || reader->has_missed)
        return;
    go_live(reader);
    if (reader->handlers.on_live)
        reader->handlers.on_live(reader->handlers.context);
}

/* The broker commits an event before it publishes it, so whatever the reader has missed so far is
 * in this answer or the pages after it. */
static void fetch_if_behind(struct feed_reader *reader)
{
    if (reader->is_live || reader->is_fetching || !has_room(reader))
        return;
    reader->is_fetching = true;
    reader->has_missed = false;
    client_send(reader->feed->client,
                (struct msg){.type = MSG_HISTORY, .run = reader->run, .history = {reader->seq}},
                ONE_PAGE, on_history, reader);
}

struct socket *feed_before_sleep(struct feed *feed)
{
    if (feed->main.is_live && clock_monotonic_ms() >= feed->check_ms)
        fall_behind(&feed->main);
    fetch_if_behind(&feed->main);
    EACH_IN (struct feed_reader, reader, feed->readers)
        fetch_if_behind(reader);
    return feed->main.is_live ? feed->socket : NULL;
}

void feed_refresh(struct feed *feed)
{
    fall_behind(&feed->main);
}

static bool is_next(const struct feed_reader *reader, const struct record *record)
{
    return reader->run ? record->run_seq == reader->run_seq + 1 : record->seq == reader->seq + 1;
}

static void take_event(struct feed *feed, struct bytes body, struct arena *arena)
{
    struct record record;
    bool is_readable = record_unpack(body, &record, arena, &feed->problem) == 0;
    if (is_readable && record.seq <= feed->main.seq)
        return;
    if (is_readable && is_next(&feed->main, &record))
        deliver_to_all(&feed->main, &record);
    else
        fall_behind(&feed->main);
}

static void take_message(struct feed *feed, struct bytes body, struct arena *arena)
{
    struct msg msg;
    if (msg_unpack(body, &msg, arena, &feed->problem) < 0)
        return;
    feed->broker_stopping |= msg.type == MSG_STOPPING;
    if (msg.type != MSG_DELTA || !msg.run)
        return;
    deliver_delta(&feed->main, &msg);
    EACH_IN (const struct feed_reader, reader, feed->readers)
        deliver_delta(reader, &msg);
}

/* If a delta is the first thing to come, the subscription may have taken hold in the middle of its
 * call. It waits for the events that were missed until then, without which it has no place. */
static void take_published(struct feed *feed, const struct frames *frames)
{
    g_autoptr(Arena) arena = arena_create();
    const char *topic = arena_bytes(arena, frames->head.data, frames->head.size);
    if (g_str_has_prefix(topic, "event.")) {
        take_event(feed, frames->body, arena);
    } else if (!feed->has_read && g_str_has_prefix(topic, TOPIC_DELTA)) {
        feed->first_delta = g_bytes_new(frames->body.data, frames->body.size);
        fall_behind(&feed->main);
    } else {
        take_message(feed, frames->body, arena);
    }
    feed->has_read = true;
}

static void take_first_delta(struct feed *feed)
{
    g_autoptr(Arena) arena = arena_create();
    g_autoptr(GBytes) held = g_steal_pointer(&feed->first_delta);
    struct bytes body;
    body.data = g_bytes_get_data(held, &body.size);
    take_message(feed, body, arena);
}

int feed_dispatch(struct feed *feed, struct error *err)
{
    struct frames frames;
    if (feed->first_delta && feed->main.is_live)
        take_first_delta(feed);
    /* While a gap is being filled, what is published waits in the socket. */
    for (int left = DISPATCH_EVENTS_MAX;
         left && feed->main.is_live && socket_read(feed->socket, &frames); left--)
        take_published(feed, &frames);
    if (!*feed->problem.text)
        return 0;
    *err = feed->problem;
    *feed->problem.text = '\0';
    return -1;
}
