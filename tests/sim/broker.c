/* broker.c - the shell around the real core, which may crash just before a commit or just after. */
#include "tests/sim/sim.h"

#include "broker/core/state/run.h"

struct letter {
    struct peer peer;
    GString *packed;
    struct id run;
    int64_t halted_lease; /* 0 unless this is an order to stop */
};

struct broker {
    struct world *world;
    struct core *core; /* NULL while it is down */
    int64_t restart_ms;
    GArray *outbox;
    GHashTable *replayed; /* each run as the journal's bytes alone give it */
    GHashTable *to_load;  /* the ids of runs to load again after this batch, as a restart would */
    GHashTable *answered; /* by peer, the id of the request that it was last answered */
    bool has_written;
};

static struct moment now(const struct broker *broker)
{
    return (struct moment){broker->world->wall_ms, broker->world->now_ms};
}

static struct record unpack(const struct broker *broker, struct bytes packed, struct arena *arena)
{
    struct record record;
    struct error err;
    if (record_unpack(packed, &record, arena, &err) < 0)
        world_abort(broker->world, "the journal cannot be read: %s", err.text);
    return record;
}

static bool replay_aside(void *context, struct bytes packed)
{
    struct broker *broker = context;
    g_autoptr(Arena) arena = arena_create();
    struct record record = unpack(broker, packed, arena);
    struct run *run = g_hash_table_lookup(broker->replayed, record.run);
    struct error err;
    if (!run) {
        run = run_create(record.run, NULL);
        g_hash_table_insert(broker->replayed, (char *)run->id, run);
    }
    if (run_apply(run, &record, &err) < 0)
        world_abort(broker->world, "replay fails: %s", err.text);
    return true;
}

static void on_record(void *context, UNUSED int64_t run_number, const struct record *record)
{
    struct broker *broker = context;
    g_autoptr(GString) packed = g_string_sized_new(256);
    record_pack(packed, record);
    world_trace(broker->world, "record %.4s %" G_GINT64_FORMAT " %s %s", record->run,
                record->run_seq, record_type_names[record->type],
                record->agent ? record->agent : "");
    journal_append(broker->world->journal, record->run, bytes_of(packed));
    replay_aside(broker, bytes_of(packed));
    broker->has_written = true;
    if (record->type == RECORD_TURN_STARTED || record->type == RECORD_CHECKPOINT ||
        record->type == RECORD_TURN_FINISHED)
        g_hash_table_add(broker->to_load, g_strdup(record->run));
}

static void on_index(void *context, const struct run_entry *entry)
{
    struct broker *broker = context;
    const struct run *replayed = g_hash_table_lookup(broker->replayed, entry->row.id);
    replay_compare(broker->world, broker->core, replayed, entry);
    journal_index(broker->world->journal, entry);
}

/* A run that keeps running is not indexed again, so it is compared after each batch. */
static bool compare_active(void *context, const struct run_row *row)
{
    struct broker *broker = context;
    replay_compare(broker->world, broker->core, g_hash_table_lookup(broker->replayed, row->id),
                   &(struct run_entry){*row, .scope = RUNS_ACTIVE});
    return true;
}

static void on_put(void *context, const char *name, UNUSED int64_t run_number, struct bytes fact)
{
    journal_put(((struct broker *)context)->world->journal, name, fact);
}

/* A peer's link drops a second answer to one request, and would drop the assignment with it. */
static void check_answer(struct broker *broker, const char *peer, const struct msg *msg)
{
    const int64_t *answered = g_hash_table_lookup(broker->answered, peer);
    if (msg->type == MSG_ASSIGN && answered && *answered == msg->id)
        world_fail(broker->world, "an assignment answers a request of %s a second time", peer);
    g_hash_table_insert(broker->answered, g_strdup(peer), g_memdup2(&msg->id, sizeof msg->id));
}

static void on_send(void *context, const char *peer, const struct msg *msg)
{
    if (msg->id)
        check_answer(context, peer, msg);
    struct letter letter = {peer_of(peer), g_string_sized_new(256)};
    msg_pack(letter.packed, msg);
    if (msg->type == MSG_HALT && msg->run) {
        g_strlcpy(letter.run.text, msg->run, sizeof letter.run.text);
        letter.halted_lease = msg->lease;
    }
    g_array_append_val(((struct broker *)context)->outbox, letter);
}

static bool is_watched(UNUSED void *context, UNUSED const char *run)
{
    return false;
}

static void on_announce(UNUSED void *context, UNUSED const struct msg *msg)
{
}

static void on_read_records(void *context, const struct record_query *query, bytes_visitor *visit,
                            void *visitor_context)
{
    journal_read_records(((struct broker *)context)->world->journal, query, visit, visitor_context);
}

static bool is_alive(void *context, const char *peer)
{
    const struct world *world = ((struct broker *)context)->world;
    const struct process *process = g_hash_table_lookup(world->by_name, peer);
    return process && process->alive;
}

static void on_read_runs(void *context, const struct run_query *query, row_visitor *visit,
                         void *visitor_context)
{
    journal_read_runs(((struct broker *)context)->world->journal, query, visit, visitor_context);
}

static void on_read_facts(void *context, const struct fact_query *query, bytes_visitor *visit,
                          void *visitor_context)
{
    journal_read_facts(((struct broker *)context)->world->journal, query, visit, visitor_context);
}

static void on_put_blob(void *context, const struct blob *blob, int64_t stored, int64_t until_ms)
{
    journal_put_blob(((struct broker *)context)->world->journal, blob, stored, until_ms);
}

static void on_put_chunk(void *context, const char *hash, int64_t offset, struct bytes chunk)
{
    journal_put_chunk(((struct broker *)context)->world->journal, hash, offset, chunk);
}

static void on_use_blob(void *context, const char *hash, int64_t run_number)
{
    journal_use_blob(((struct broker *)context)->world->journal, hash, run_number);
}

static void on_read_blob(void *context, const char *hash, int64_t run_number,
                         struct blob_state *state)
{
    journal_read_blob(((struct broker *)context)->world->journal, hash, run_number, state);
}

static void on_read_chunk(void *context, const char *hash, int64_t offset, bytes_visitor *visit,
                          void *visitor_context)
{
    journal_read_chunk(((struct broker *)context)->world->journal, hash, offset, visit,
                       visitor_context);
}

static void clear_letter(void *letter)
{
    g_string_free(((struct letter *)letter)->packed, TRUE);
}

struct broker *broker_create(struct world *world)
{
    struct broker *broker = g_new(struct broker, 1);
    *broker = (struct broker){world, .outbox = g_array_new(FALSE, FALSE, sizeof(struct letter)),
                              .replayed = g_hash_table_new_full(g_str_hash, g_str_equal, NULL,
                                                                (GDestroyNotify)run_destroy)};
    broker->to_load = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    broker->answered = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_array_set_clear_func(broker->outbox, clear_letter);
    return broker;
}

void broker_destroy(struct broker *broker)
{
    core_destroy(broker->core);
    g_array_unref(broker->outbox);
    g_hash_table_unref(broker->replayed);
    g_hash_table_unref(broker->to_load);
    g_hash_table_unref(broker->answered);
    g_free(broker);
}

static void start(struct broker *broker)
{
    struct world *world = broker->world;
    struct core_settings settings = {journal_last_seq(world->journal), g_rand_int(world->random),
                                     WORKER_TIMEOUT_MS, 1000};
    /* Most worlds write a checkpoint after every turn or two, and load a few records at a time. */
    settings.checkpoint_records = (int64_t)(world->seed % 4) * 8;
    settings.load_slice_bytes = world->seed % 3 * 30 * KIB;
    struct effects effects = {.context = broker,
                              .record = on_record,
                              .index = on_index,
                              .put = on_put,
                              .read_records = on_read_records,
                              .read_runs = on_read_runs,
                              .read_facts = on_read_facts,
                              .put_blob = on_put_blob,
                              .put_chunk = on_put_chunk,
                              .use_blob = on_use_blob,
                              .read_blob = on_read_blob,
                              .read_chunk = on_read_chunk,
                              .send = on_send,
                              .is_watched = is_watched,
                              .announce = on_announce,
                              .is_alive = is_alive};
    world_trace(world, "the broker starts");
    g_hash_table_remove_all(broker->answered);
    broker->core = core_create(&settings, &effects, now(broker));
    core_recover(broker->core);
    EACH_IN (const struct process, process, world->processes)
        network_send(world, process->name.text, true, (struct bytes){"", 0});
}

static void crash(struct broker *broker, bool before_commit)
{
    struct world *world = broker->world;
    world_trace(world, "the broker crashes %s its commit", before_commit ? "before" : "after");
    g_clear_pointer(&broker->core, core_destroy);
    g_array_set_size(broker->outbox, 0);
    broker->restart_ms =
        world->now_ms + (chance(world, 6) ? pick(world, 2 * WORKER_TIMEOUT_MS) : 0);
    if (!before_commit)
        return;
    journal_roll_back(world->journal);
    g_hash_table_remove_all(broker->replayed);
    journal_read_records(world->journal, &(struct record_query){0}, replay_aside, broker);
}

void broker_receive(struct broker *broker, const char *peer, struct bytes packed)
{
    g_autoptr(Arena) arena = arena_create();
    struct msg msg = {MSG_WELCOME};
    struct error err;
    if (!broker->core)
        return;
    if (!packed.size) {
        on_send(broker, peer, &msg);
        return;
    }
    /* A mistake changes the message in place, so then no part of it may be shared. */
    if ((broker->world->mistakes ? msg_unpack(packed, &msg, arena, &err)
                                 : core_unpack(broker->core, packed, &msg, arena, &err)) < 0) {
        world_fail(broker->world, "a model sent a bad message: %s", err.text);
        return;
    }
    if (broker->world->mistakes && !mistakes_make(broker->world->mistakes, &msg, arena))
        return;
    world_trace(broker->world, "%s -> %s %" G_GINT64_FORMAT, peer, msg_type_names[msg.type],
                msg.id);
    core_begin_batch(broker->core, now(broker));
    core_receive(broker->core, peer, PEER_OWNER, &msg);
    /* A broker that has been held up finds a request and its repeat in one batch. */
    if (msg.id && broker->world->seed % 5 == 0)
        core_receive(broker->core, peer, PEER_OWNER, &msg);
}

void broker_tick(struct broker *broker)
{
    struct world *world = broker->world;
    if (!broker->core && world->now_ms < broker->restart_ms)
        return;
    if (!broker->core)
        start(broker);
    core_begin_batch(broker->core, now(broker));
    /* Most of a real broker's batches have no tick, which sends the answers that were held back. */
    if (world->seed % 5 < 2)
        core_flush(broker->core);
    core_tick(broker->core);
    core_flush(broker->core);
    bool has_written = broker->has_written;
    broker->has_written = false;
    if (has_written)
        journal_read_runs(world->journal, &(struct run_query){.scope = RUNS_ACTIVE}, compare_active,
                          broker);
    EACH_VALUE (const char, id, broker->to_load)
        replay_compare_loaded(world, broker->core, g_hash_table_lookup(broker->replayed, id));
    g_hash_table_remove_all(broker->to_load);
    if (has_written && fault(world, 300)) {
        crash(broker, true);
        return;
    }
    journal_commit(world->journal, judge_see_record, world->judge);
    if (has_written)
        judge_see_commit(world->judge);
    judge_see_tick(world->judge);
    bool crashes = fault(world, has_written ? 300 : 3000);
    guint sent = crashes ? (guint)pick(world, (int)broker->outbox->len + 1) : broker->outbox->len;
    for (guint i = 0; i < sent; i++) {
        const struct letter *letter = &g_array_index(broker->outbox, struct letter, i);
        if (letter->halted_lease)
            judge_see_halt(world->judge, letter->run.text, letter->halted_lease);
        network_send(world, letter->peer.text, false, bytes_of(letter->packed));
    }
    g_array_set_size(broker->outbox, 0);
    if (crashes)
        crash(broker, false);
}
