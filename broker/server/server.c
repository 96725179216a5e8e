#include "broker/server/server.h"

#include <string.h>
#include <unistd.h>

#include "broker/core/core.h"
#include "broker/server/outbox.h"
#include "broker/server/state_files.h"
#include "common/base/clock.h"
#include "common/base/each.h"
#include "common/base/id.h"
#include "common/base/limits.h"
#include "common/protocol/topics.h"

#define TICK_MS 100
#define SUMMARY_MS 5000
/* Long enough for a script's next command to find the broker still there. */
#define UNUSED_EXIT_MS 1000
/* Longer than a peer takes to reconnect and ask again. */
#define BROKEN_EXIT_MS 1000
#define BATCH_MESSAGES_MAX 1024
#define BATCH_BYTES_MAX (16 * MIB)
/* The least time between the starts of two batches is that of one commit for each so many turns in
 * progress, so that a few turns hardly wait. */
#define TURNS_PER_COMMIT_OF_GAP 10
#define GAP_US_MAX 3000

struct server {
    const struct home *home;
    struct server_settings settings;
    struct store *store;
    struct core *core;
    struct keys *keys;
    struct listeners *listeners;
    struct outbox *outbox;
    struct state_files *files;
    int64_t exit_ms;             /* when out of space */
    bool has_pruned;             /* when out of space */
    bool key_revoked;            /* in this batch */
    int64_t tick_ms, summary_ms; /* when each is next due */
    int64_t used_ms;             /* when it last had a client or any work */
    int64_t batch_us;            /* when the latest batch began */
    int64_t commit_us;           /* how long a commit usually takes */
    int64_t batch_reports;       /* how many reports from actors it had */
};

static struct moment now(void)
{
    return (struct moment){clock_wall_ms(), clock_monotonic_ms()};
}

static void on_record(void *context, int64_t run_number, const struct record *record)
{
    struct server *server = context;
    g_autoptr(GString) packed = g_string_sized_new(KIB);
    record_pack(packed, record);
    store_append(server->store, record->seq, run_number, bytes_of(packed));
    if (!listeners_have_subscribers(server->listeners))
        return;
    char topic[TOPIC_BYTES_MAX];
    g_snprintf(topic, sizeof topic, "event.%s.%s", record->run, record_type_names[record->type]);
    if (listeners_want(server->listeners, topic, NULL))
        outbox_publish(server->outbox, topic, bytes_of(packed));
}

static void on_index(void *context, const struct run_entry *entry)
{
    store_index(((struct server *)context)->store, entry);
}

static void on_put(void *context, const char *name, int64_t run_number, struct bytes fact)
{
    store_put(((struct server *)context)->store, name, run_number, fact);
}

static void on_read_runs(void *context, const struct run_query *wanted, row_visitor *visit,
                         void *visitor_context)
{
    store_read_runs(((struct server *)context)->store, wanted, visit, visitor_context);
}

static void on_read_facts(void *context, const struct fact_query *wanted, bytes_visitor *visit,
                          void *visitor_context)
{
    store_read_facts(((struct server *)context)->store, wanted, visit, visitor_context);
}

static void on_send(void *context, const char *peer, const struct msg *msg)
{
    outbox_send(((struct server *)context)->outbox, peer, msg);
}

static void on_announce(void *context, const struct msg *msg)
{
    struct server *server = context;
    g_autofree char *topic = msg->type == MSG_DELTA
                                 ? g_strconcat(TOPIC_DELTA, msg->run, NULL)
                                 : g_strconcat("system.", msg_type_names[msg->type], NULL);
    if (!listeners_want(server->listeners, topic, NULL))
        return;
    g_autoptr(GString) packed = g_string_sized_new(KIB);
    msg_pack(packed, msg);
    outbox_publish(server->outbox, topic, bytes_of(packed));
}

static bool is_watched(void *context, const char *run)
{
    const struct server *server = context;
    if (!listeners_have_subscribers(server->listeners))
        return false;
    g_autofree char *topic = g_strconcat(TOPIC_DELTA, run, NULL);
    return listeners_want(server->listeners, topic, TOPIC_DELTA_PASSIVE);
}

static void note_new_watchers(struct server *server)
{
    for (char *prefix; (prefix = listeners_take_new_prefix(server->listeners)); g_free(prefix)) {
        if (g_str_has_prefix(prefix, TOPIC_DELTA))
            core_note_watcher(server->core, prefix + strlen(TOPIC_DELTA));
        else if (g_str_has_prefix(TOPIC_DELTA, prefix) && !g_str_equal(prefix, TOPIC_DELTA_PASSIVE))
            core_note_watcher(server->core, "");
    }
}

static void on_read_records(void *context, const struct record_query *wanted, bytes_visitor *visit,
                            void *visitor_context)
{
    store_read_records(((struct server *)context)->store, wanted, visit, visitor_context);
}

static void on_delete_run(void *context, int64_t run_number)
{
    store_delete_run(((struct server *)context)->store, run_number);
}

static int64_t on_shrink(void *context)
{
    return store_shrink(((struct server *)context)->store);
}

static void on_put_blob(void *context, const struct blob *blob, int64_t stored, int64_t until_ms)
{
    store_put_blob(((struct server *)context)->store, blob, stored, until_ms);
}

static void on_put_chunk(void *context, const char *hash, int64_t offset, struct bytes chunk)
{
    store_put_chunk(((struct server *)context)->store, hash, offset, chunk);
}

static void on_use_blob(void *context, const char *hash, int64_t run_number)
{
    store_use_blob(((struct server *)context)->store, hash, run_number);
}

static void on_sweep_blobs(void *context, int64_t now_ms)
{
    store_sweep_blobs(((struct server *)context)->store, now_ms);
}

static void on_read_blob(void *context, const char *hash, int64_t run_number,
                         struct blob_state *state)
{
    store_read_blob(((struct server *)context)->store, hash, run_number, state);
}

static void on_read_chunk(void *context, const char *hash, int64_t offset, bytes_visitor *visit,
                          void *visitor_context)
{
    store_read_chunk(((struct server *)context)->store, hash, offset, visit, visitor_context);
}

/* A local peer is alive while it holds its lock. One on another host is taken to be alive unless
 * its key was revoked; the core notices when a worker's heartbeats stop. */
static bool is_alive(void *context, const char *peer)
{
    const struct server *server = context;
    return peer_key(peer) ? keys_by_name(server->keys, peer_key(peer)) != NULL
                          : home_has_peer(server->home, peer);
}

static int describe_host(void *context, struct msg_state *state, struct arena *arena,
                         struct error *err)
{
    const struct server *server = context;
    char *events = home_public_endpoint(server->home, HOME_EVENTS_SOCKET, err);
    if (!events)
        return -1;
    state->broker_pid = getpid();
    state->on_demand = server->settings.exit_when_unused;
    state->events = arena_adopt(arena, events);
    return 0;
}

static int change_key(void *context, const struct msg *request, struct error *err)
{
    struct server *server = context;
    if (request->type == MSG_KEY_ADD)
        return keys_add(server->keys, &request->key_add, err);
    if (keys_revoke(server->keys, request->key_revoke.name, err) < 0)
        return -1;
    server->key_revoked = true;
    return 0;
}

static struct msg_keys list_keys(void *context, struct arena *arena)
{
    return keys_list(((struct server *)context)->keys, arena);
}

static struct effects effects_of(struct server *server)
{
    return (struct effects){.context = server,
                            .record = on_record,
                            .index = on_index,
                            .put = on_put,
                            .delete_run = on_delete_run,
                            .shrink = on_shrink,
                            .read_records = on_read_records,
                            .read_runs = on_read_runs,
                            .read_facts = on_read_facts,
                            .put_blob = on_put_blob,
                            .put_chunk = on_put_chunk,
                            .use_blob = on_use_blob,
                            .sweep_blobs = on_sweep_blobs,
                            .read_blob = on_read_blob,
                            .read_chunk = on_read_chunk,
                            .send = on_send,
                            .announce = on_announce,
                            .is_watched = is_watched,
                            .is_alive = is_alive,
                            .describe_host = describe_host,
                            .change_key = change_key,
                            .list_keys = list_keys};
}

struct server *server_create(const struct home *home, struct store *store,
                             const struct server_settings *settings, struct error *err)
{
    struct server *server = g_new(struct server, 1);
    *server = (struct server){.home = home,
                              .settings = *settings,
                              .store = store,
                              .keys = keys_load(store),
                              .used_ms = clock_monotonic_ms()};
    if (!(server->listeners = listeners_open(home, settings->listen, server->keys, err))) {
        server_destroy(server);
        return NULL;
    }
    server->outbox = outbox_create(server->listeners);
    server->files = state_files_note(home);
    struct effects effects = effects_of(server);
    server->core =
        core_create(&(struct core_settings){.last_seq = store_last_seq(server->store),
                                            .seed = g_ascii_strtoull(id_random().text, NULL, 16),
                                            .worker_timeout_ms = settings->worker_timeout_ms,
                                            .actors_max = settings->actors_max},
                    &effects, now());
    if (settings->out_of_space)
        server->exit_ms = clock_monotonic_ms() + BROKEN_EXIT_MS;
    else
        core_recover(server->core);
    return server;
}

void server_destroy(struct server *server)
{
    if (!server)
        return;
    core_destroy(server->core);
    g_free(server->files);
    outbox_destroy(server->outbox);
    listeners_close(server->listeners);
    keys_destroy(server->keys);
    store_close(server->store);
    g_free(server);
}

static void dispatch(struct server *server, const struct incoming *from, const struct msg *msg)
{
    server->batch_reports += msg->type == MSG_REPORT;
    core_receive(server->core, from->peer.text, from->role, msg);
}

static void dispatch_out_of_space(struct server *server, const struct incoming *from,
                                  const struct msg *msg)
{
    const char *peer = from->peer.text;
    if (!core_role_may_send(from->role, msg->type)) {
        dispatch(server, from, msg);
        return;
    }
    if (core_only_reads(msg) || msg->type == MSG_PRUNE) {
        dispatch(server, from, msg);
        server->has_pruned |= msg->type == MSG_PRUNE;
    } else if (msg->type == MSG_STOP || (msg->id && server->has_pruned)) {
        /* There may be room now. The sender will start another broker, and ask that. */
        server->exit_ms = 0;
    } else if (msg->id) {
        outbox_send(server->outbox, peer,
                    &(struct msg){.type = MSG_BROKEN,
                                  .id = msg->id,
                                  .broken = {server->settings.out_of_space,
                                             &(struct cause){CAUSE_DISK_FULL}}});
    }
    /* A prune takes many requests. */
    if (msg->type == MSG_PRUNE)
        server->exit_ms = clock_monotonic_ms() + BROKEN_EXIT_MS;
}

static void receive(struct server *server, const struct incoming *incoming)
{
    g_autoptr(Arena) arena = arena_create();
    const char *peer = incoming->peer.text;
    struct msg msg = {0};
    struct error err;
    if (!incoming->body.size) {
        outbox_send(server->outbox, peer,
                    &(struct msg){.type = MSG_WELCOME, .welcome = {PROTOCOL_REVISION}});
        return;
    }
    if (core_unpack(server->core, incoming->body, &msg, arena, &err) == 0)
        (server->settings.out_of_space ? dispatch_out_of_space : dispatch)(server, incoming, &msg);
    else
        outbox_send(server->outbox, peer,
                    &(struct msg){.type = MSG_REFUSED, .id = msg.id, .refused = {err.text}});
}

/* False if no message was waiting. */
static bool read_batch(struct server *server)
{
    struct incoming incoming;
    int count = 0;
    for (; count < BATCH_MESSAGES_MAX && outbox_bytes(server->outbox) < BATCH_BYTES_MAX &&
           listeners_read(server->listeners, &incoming);
         count++)
        receive(server, &incoming);
    return count > 0;
}

/* The periodic work, if it is due. */
static int tick(struct server *server, int64_t now_ms, struct error *err)
{
    if (now_ms < server->tick_ms)
        return 0;
    server->tick_ms = now_ms + TICK_MS;
    if (state_files_check(server->files, err) < 0)
        return -1;
    if (server->settings.out_of_space)
        return 0;
    core_tick(server->core);
    struct msg_summary summary = core_summary(server->core);
    if (summary.runs || summary.workers || listeners_have_subscribers(server->listeners) ||
        home_has_any_peer(server->home))
        server->used_ms = now_ms;
    if (now_ms >= server->summary_ms) {
        server->summary_ms = now_ms + SUMMARY_MS;
        on_announce(server, &(struct msg){.type = MSG_SUMMARY, .summary = summary});
    }
    return 0;
}

/* The average moves slowly, since a commit that also checkpoints the database is far slower. */
static int commit(struct server *server, struct error *err)
{
    int64_t started_us = g_get_monotonic_time();
    int status = store_commit(server->store, err);
    int64_t took_us = MIN(g_get_monotonic_time() - started_us, GAP_US_MAX);
    server->commit_us += (took_us - server->commit_us) / 8;
    return status;
}

/* If the commit fails, the core is ahead of the journal and only a restart can put that right. */
static int commit_and_send(struct server *server, struct error *err)
{
    core_flush(server->core);
    int status = commit(server, err);
    /* A revoked key's connections must close before it could see this batch's events. */
    if (status == 0 && server->key_revoked)
        status = listeners_drop_tcp_connections(server->listeners, err);
    server->key_revoked = false;
    if (status == 0)
        outbox_release(server->outbox);
    return status;
}

bool server_ran_out_of_space(const struct server *server)
{
    return store_is_full(server->store) && !server->settings.out_of_space;
}

/* Tells peers why this broker cannot go on, unless another is about to serve them. */
static void report_failure(struct server *server, int signal_fd, const char *error)
{
    if (server->settings.has_successor || server_ran_out_of_space(server))
        return;
    outbox_retract(server->outbox, error);
    core_refuse_waiters(server->core, error);
    outbox_release(server->outbox);
    /* A peer drops unread messages when its connection closes, and one that is reconnecting has
     * not asked yet. Without the error, they would keep starting brokers that fail the same way. */
    listeners_refuse_all(server->listeners, signal_fd, BROKEN_EXIT_MS, error);
}

/* A commit of many records costs little more than one of a few. So while many actors are
 * reporting, this waits briefly for more reports to share the commit. */
static void wait_for_more_reports(struct server *server)
{
    int64_t turns = server->batch_reports > 1 ? core_busy_slots(server->core) : 0;
    int64_t gap_us = MIN(turns * server->commit_us / TURNS_PER_COMMIT_OF_GAP, GAP_US_MAX);
    int64_t left_us = server->batch_us + gap_us - g_get_monotonic_time();
    if (left_us > 0)
        g_usleep((gulong)left_us);
    server->batch_us = g_get_monotonic_time();
    server->batch_reports = 0;
}

static bool is_finished(const struct server *server, int64_t now_ms)
{
    if (server->settings.out_of_space)
        return now_ms >= server->exit_ms;
    return core_has_stopped(server->core) ||
           (server->settings.exit_when_unused && now_ms - server->used_ms > UNUSED_EXIT_MS);
}

int server_run(struct server *server, int signal_fd, struct error *err)
{
    for (;;) {
        int64_t due_ms = MIN(server->tick_ms, core_due_ms(server->core));
        if (!listeners_wait(server->listeners, signal_fd, clock_until_ms(due_ms, TICK_MS)))
            return 0;
        wait_for_more_reports(server);
        struct moment moment = now();
        core_begin_batch(server->core, moment);
        note_new_watchers(server);
        if (read_batch(server))
            server->used_ms = moment.monotonic_ms;
        if (tick(server, moment.monotonic_ms, err) < 0 || commit_and_send(server, err) < 0) {
            report_failure(server, signal_fd, err->text);
            return -1;
        }
        if (is_finished(server, moment.monotonic_ms))
            return 0;
    }
}
