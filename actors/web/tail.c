#include "actors/web/tail.h"

#include "common/base/clock.h"
#include "common/base/each.h"

/* The journal is asked after this long with no event, in case the last one was lost. */
#define QUIET_MS 1000
#define PUMP_EVENTS_MAX 1024

struct tail {
    struct asker *asker;
    struct socket *socket;
    struct drafts *drafts;
    GPtrArray *followers;
    int64_t seq, check_ms;
    bool asking; /* meanwhile, what is published waits in the socket */
    bool broker_stopped;
};

struct tail *tail_open(const struct uplink *uplink, struct asker *asker, int64_t seq,
                       struct error *err)
{
    struct socket *socket = uplink_connect(uplink, SOCKET_SUBSCRIBER, NULL, err);
    if (!socket)
        return NULL;
    socket_subscribe(socket, "event.");
    socket_subscribe(socket, "delta.");
    socket_subscribe(socket, "system.stopping");
    struct tail tail = {asker, socket, drafts_create(), g_ptr_array_new(), seq};
    return g_memdup2(&tail, sizeof tail);
}

void tail_close(struct tail *tail)
{
    if (!tail)
        return;
    socket_close(tail->socket);
    drafts_destroy(tail->drafts);
    g_ptr_array_unref(tail->followers);
    g_free(tail);
}

void tail_join(struct tail *tail, struct follower *follower)
{
    follower->tail = tail;
    follower->live = !follower->run && follower->seq >= tail->seq;
    g_ptr_array_add(tail->followers, follower);
}

void tail_leave(struct follower *follower)
{
    asker_forget(follower->tail->asker, follower);
    g_ptr_array_remove_fast(follower->tail->followers, follower);
}

int64_t tail_seq(const struct tail *tail)
{
    return tail->seq;
}

bool tail_saw_broker_stop(const struct tail *tail)
{
    return tail->broker_stopped;
}

struct socket *tail_socket(const struct tail *tail)
{
    return tail->asking ? NULL : tail->socket;
}

static bool follows(const struct follower *follower, const char *run)
{
    return !follower->run || g_str_equal(follower->run, run);
}

static bool has_room(const struct follower *follower)
{
    return !follower->has_room || follower->has_room(follower->context);
}

static void give(void *context, const struct record *record)
{
    struct follower *follower = context;
    if (record->seq <= follower->seq)
        return;
    follower->seq = record->seq;
    follower->on_record(follower->context, record);
}

static void spread(void *context, const struct record *record)
{
    struct tail *tail = context;
    tail->seq = record->seq;
    tail->check_ms = clock_monotonic_ms() + QUIET_MS;
    drafts_note(tail->drafts, record);
    EACH_IN (struct follower, follower, tail->followers) {
        if (!follows(follower, record->run))
            continue;
        follower->live = follower->live && has_room(follower);
        if (follower->live)
            give(follower, record);
        else
            follower->missed = true;
    }
}

static void spread_delta(struct tail *tail, const struct msg *delta)
{
    drafts_add(tail->drafts, delta);
    EACH_IN (struct follower, follower, tail->followers)
        if (follower->on_delta && follower->live && follows(follower, delta->run) &&
            has_room(follower))
            follower->on_delta(follower->context, delta);
}

/* True if the journal has more. */
static bool read_page(const struct msg *answer, void (*take)(void *, const struct record *),
                      void *context)
{
    bool any = false;
    if (answer->type != MSG_EVENTS)
        return false;
    EACH (event, answer->events.events) {
        g_autoptr(Arena) arena = arena_create();
        struct record record;
        struct error err;
        if (record_unpack(*event, &record, arena, &err) < 0) {
            log_line("%s", err.text);
            continue;
        }
        take(context, &record);
        any = true;
    }
    return any && answer->events.more;
}

static void on_follower_page(void *context, const struct msg *answer)
{
    struct follower *follower = context;
    follower->asking = false;
    follower->live = !read_page(answer, give, follower) && !follower->missed;
    if (follower->live && follower->run && follower->on_delta)
        drafts_replay(follower->tail->drafts, follower->run, follower->on_delta, follower->context);
}

/* Whatever it has missed so far is on disk, and so within this answer or the pages after it. */
static void catch_up(struct follower *follower)
{
    follower->asking = true;
    follower->missed = false;
    asker_ask(follower->tail->asker,
              (struct msg){.type = MSG_HISTORY, .run = follower->run, .history = {follower->seq}},
              on_follower_page, follower);
}

static void on_own_page(void *context, const struct msg *answer);

static void fill_gap(struct tail *tail)
{
    tail->asking = true;
    asker_ask(tail->asker, (struct msg){.type = MSG_HISTORY, .history = {tail->seq}}, on_own_page,
              tail);
}

static void on_own_page(void *context, const struct msg *answer)
{
    struct tail *tail = context;
    tail->asking = false;
    tail->check_ms = clock_monotonic_ms() + QUIET_MS;
    if (read_page(answer, spread, tail))
        fill_gap(tail);
}

static void take(struct tail *tail, const struct frames *frames)
{
    g_autoptr(Arena) arena = arena_create();
    struct error unused;
    struct record record;
    struct msg msg;
    if (g_str_has_prefix(arena_bytes(arena, frames->head.data, frames->head.size), "event.")) {
        if (record_unpack(frames->body, &record, arena, &unused) < 0 || record.seq > tail->seq + 1)
            fill_gap(tail);
        else if (record.seq > tail->seq)
            spread(tail, &record);
    } else if (msg_unpack(frames->body, &msg, arena, &unused) == 0) {
        tail->broker_stopped |= msg.type == MSG_STOPPING;
        if (msg.type == MSG_DELTA && msg.run)
            spread_delta(tail, &msg);
    }
}

void tail_pump(struct tail *tail)
{
    struct frames frames;
    for (int left = PUMP_EVENTS_MAX; left && !tail->asking && socket_read(tail->socket, &frames);
         left--)
        take(tail, &frames);
    if (!tail->asking && clock_monotonic_ms() >= tail->check_ms)
        fill_gap(tail);
}

void tail_tend(struct tail *tail)
{
    EACH_IN (struct follower, follower, tail->followers)
        if (!follower->live && !follower->asking && has_room(follower))
            catch_up(follower);
}
