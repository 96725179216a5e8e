#include "broker/core/state/context.h"

#include "broker/core/state/checkpoint.h"
#include "broker/core/state/run_cache.h"
#include "common/protocol/blob.h"

struct core *core_context_create(const struct core_settings *settings,
                                 const struct effects *effects, struct moment now)
{
    const guint32 seed[] = {(guint32)settings->seed, (guint32)(settings->seed >> 32)};
    struct core *core = g_new(struct core, 1);
    *core = (struct core){.settings = *settings,
                          .effects = *effects,
                          .now = now,
                          .seq = settings->last_seq,
                          .random = g_rand_new_with_seed_array(seed, G_N_ELEMENTS(seed))};
    run_cache_init(&core->runs);
    core->timers.schedules = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return core;
}

void core_context_destroy(struct core *core)
{
    run_cache_clear(&core->runs);
    g_queue_clear_full(&core->deferred, g_free);
    g_queue_clear_full(&core->timers.due, g_free);
    g_queue_clear_full(&core->timers.due_schedules, g_free);
    g_hash_table_unref(core->timers.schedules);
    g_rand_free(core->random);
    g_free(core);
}

struct blob_user {
    const struct effects *effects;
    int64_t run_number;
};

static bool use_blob(void *context, const struct blob *blob)
{
    const struct blob_user *user = context;
    user->effects->use_blob(user->effects->context, blob->hash, user->run_number);
    return true;
}

int64_t core_emit(struct core *core, struct run *run, struct record record)
{
    record.seq = ++core->seq;
    record.run_seq = run->run_seq + 1;
    record.time = core->now.wall_ms;
    record.run = run->id;
    record.origin = core->origin;
    core->origin = 0;
    struct error err;
    if (run_apply(run, &record, &err) < 0)
        g_error("%s", err.text);
    core->effects.record(core->effects.context, run->number, &record);
    struct part parts[RECORD_PART_COUNT];
    record_parts(&record, parts);
    blob_find(parts[RECORD_PART_COUNT - 1], use_blob,
              &(struct blob_user){&core->effects, run->number});
    if (!checkpoint_covers_transcript(run))
        run_cache_whole(core, run, &err);
    run_mark_changed(core, run);
    return record.run_seq;
}

int64_t core_emit_for(struct core *core, const struct activation *activation, struct record record)
{
    record.agent = activation->agent->name;
    record.activation = activation->key;
    return core_emit(core, activation->run, record);
}

int64_t core_emit_on(struct core *core, const struct lease *lease, int64_t report,
                     struct record record)
{
    const struct activation *activation = lease->turn->activation;
    record.agent = lease->turn->agent->name;
    record.pid = record.pid ? record.pid : lease->pid;
    record.turn = lease->turn->id;
    record.lease = lease->epoch;
    record.report = report;
    return core_emit(core, activation->run, record);
}

void core_send(struct core *core, const char *peer, struct msg msg)
{
    core->effects.send(core->effects.context, peer, &msg);
}

void core_announce(struct core *core, struct msg msg)
{
    core->effects.announce(core->effects.context, &msg);
}

struct id core_new_id(struct core *core)
{
    uint64_t bits = g_rand_int(core->random);
    return id_from_bits(bits << 32 | g_rand_int(core->random));
}

void core_put_fact(struct core *core, const char *kind, const char *name, const struct run *run,
                   const struct shape *shape, const void *value)
{
    /* The slash keeps one name from being the start of another. */
    g_autofree char *full = g_strconcat(kind, name, "/", NULL);
    g_autoptr(GString) packed = g_string_new(NULL);
    if (value)
        shape_pack(packed, &(struct part){shape, value}, 1);
    core->effects.put(core->effects.context, full, run ? run->number : 0, bytes_of(packed));
}

struct fact_reading {
    const struct shape *shape;
    void *value;
    struct arena *arena;
    bool found;
};

static bool read_fact(void *context, struct bytes packed)
{
    struct fact_reading *reading = context;
    struct error unused;
    reading->found =
        shape_unpack(packed, reading->shape, reading->value, reading->arena, &unused) == 0;
    return false;
}

bool core_get_fact(struct core *core, const char *kind, const char *name, const struct shape *shape,
                   void *value, struct arena *arena)
{
    g_autofree char *full = g_strconcat(kind, name, "/", NULL);
    struct fact_reading reading = {shape, value, arena, false};
    core->effects.read_facts(core->effects.context, &(struct fact_query){full}, read_fact,
                             &reading);
    return reading.found;
}
