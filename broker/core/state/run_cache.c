#include "broker/core/state/run_cache.h"

#include "broker/core/state/result.h"
#include "common/base/each.h"

/* A run at rest is kept for a while, so that a long conversation is not replayed for each turn.
 * When it is dropped its waiters are too, and those clients ask again. */
#define RESTING_MAX 1024
#define RESTING_MS 600000

/* Keeps the run in memory until the next flush has looked at it. */
static void touch(struct core *core, struct run *run)
{
    g_hash_table_insert(core->runs.touched, (char *)run->id, run);
    if (g_steal_pointer(&run->live.resting.data))
        g_queue_unlink(&core->runs.resting, &run->live.resting);
}

void run_mark_changed(struct core *core, struct run *run)
{
    run->live.changed = true;
    touch(core, run);
}

void run_mark_dirty(struct core *core, struct run *run)
{
    run_mark_changed(core, run);
    if (run->live.dirty.data)
        return;
    run->live.dirty.data = run;
    g_queue_push_tail_link(&core->runs.dirty, &run->live.dirty);
}

struct run *run_cache_take_dirty(struct core *core)
{
    GList *link = g_queue_pop_head_link(&core->runs.dirty);
    return link ? g_steal_pointer(&link->data) : NULL;
}

struct replay {
    struct pipeline_cache *pipelines;
    struct run *run;
    struct error *err;
    bool failed;
};

static bool replay_record(void *context, struct bytes packed)
{
    struct replay *replay = context;
    g_autoptr(Arena) arena = arena_create();
    struct record record;
    struct sharing sharing = pipeline_cache_sharing(replay->pipelines);
    replay->failed = record_unpack_sharing(packed, &sharing, &record, arena, replay->err) < 0;
    if (!replay->failed && !replay->run)
        replay->run = run_create(record.run, replay->pipelines);
    replay->failed = replay->failed || run_apply(replay->run, &record, replay->err) < 0;
    return !replay->failed;
}

int run_cache_find(struct core *core, const char *id, const char *key, struct run **run,
                   struct error *err)
{
    struct replay replay = {core->runs.pipelines, .err = err};
    *run = id ? g_hash_table_lookup(core->runs.by_id, id)
              : g_hash_table_lookup(core->runs.unindexed, key);
    if (!*run)
        core->effects.read_records(core->effects.context, &(struct record_query){id, key},
                                   replay_record, &replay);
    /* A key can lead to a run that is in memory already. */
    if (replay.run && !replay.failed &&
        !(*run = g_hash_table_lookup(core->runs.by_id, replay.run->id))) {
        *run = g_steal_pointer(&replay.run);
        g_hash_table_insert(core->runs.by_id, (char *)(*run)->id, *run);
    }
    run_destroy(replay.run);
    if (*run)
        touch(core, *run);
    return replay.failed ? error_set(err, "the journal is damaged: %s", err->text) : 0;
}

struct run *run_cache_require(struct core *core, const char *id, struct error *err)
{
    struct run *run = NULL;
    if (!id)
        error_set(err, "the request names no run");
    else if (run_cache_find(core, id, NULL, &run, err) == 0 && !run)
        error_set(err, "there is no run %s", id);
    return run;
}

struct run *run_cache_load(struct core *core, const char *id)
{
    struct error unused;
    return run_cache_require(core, id, &unused);
}

static bool collect_id(void *ids, const struct run_row *row)
{
    g_ptr_array_add(ids, g_strdup(row->id));
    return true;
}

GPtrArray *run_cache_load_all(struct core *core, struct run_query query)
{
    g_autoptr(GPtrArray) ids = g_ptr_array_new_with_free_func(g_free);
    core->effects.read_runs(core->effects.context, &query, collect_id, ids);
    GPtrArray *runs = g_ptr_array_new();
    for (guint i = ids->len; i-- > 0;) {
        struct run *run = run_cache_load(core, ids->pdata[i]);
        if (run)
            g_ptr_array_add(runs, run);
    }
    return runs;
}

/* True if it has work for actors, so that a broker must take it up as it starts. */
static bool is_active(const struct run *run)
{
    if (run->live.working || run->live.awaits_admission || run->live.leaving_actors ||
        run->lifecycle.stopping || run->leases.held[LEASE_TURN])
        return true;
    EACH_IN (const struct activation, background, run->background.activations)
        if (activation_is_scheduled(background))
            return true;
    return false;
}

void run_cache_write_index(struct core *core, struct run *run, bool has_worker)
{
    bool is_running = is_active(run) && run_status(run) == RUN_RUNNING;
    int64_t wakes_ms = run_wakes_ms(run);
    run->live.changed = false;
    if (wakes_ms)
        core->timers.next_ms = MIN(core->timers.next_ms, wakes_ms);
    if (is_running && run->live.indexed.is_running && wakes_ms == run->live.indexed.wakes_ms)
        return;
    run->live.indexed.is_running = is_running;
    run->live.indexed.wakes_ms = wakes_ms;
    g_autoptr(Arena) arena = arena_create();
    struct run_entry entry = {result_row(run, arena), run->submission->key, RUNS_ALL};
    enum run_status status = entry.row.status;
    if (is_active(run))
        entry.scope = RUNS_ACTIVE;
    else if (!run_has_finished(run) || entry.row.undelivered)
        entry.scope = RUNS_UNFINISHED;
    /* So that the run is found when that worker is lost, even if it is not in memory. */
    if (has_worker &&
        (status == RUN_WAITING || (status == RUN_SLEEPING && !run->lifecycle.held_back)))
        entry.row.worker = run->worker;
    core->effects.index(core->effects.context, &entry);
}

void run_cache_refresh_row(struct core *core, struct run_row *row, struct arena *arena)
{
    const struct run *run = row->status == RUN_RUNNING ? run_cache_load(core, row->id) : NULL;
    if (!run)
        return;
    struct run_row current = result_row(run, arena);
    /* A broker that is out of space has not taken the run up, and so cannot tell that it works. */
    current.status = RUN_RUNNING;
    *row = current;
}

struct run *run_cache_start(struct core *core, const char *id,
                            const struct record_run_started *submission)
{
    struct run *run = run_create(id, core->runs.pipelines);
    g_hash_table_insert(core->runs.by_id, (char *)run->id, run);
    core_emit(core, run, (struct record){.type = RECORD_RUN_STARTED, .run_started = *submission});
    /* The next message may look for this key before the flush has indexed it. */
    if (submission->key)
        g_hash_table_replace(core->runs.unindexed, (char *)run->submission->key, run);
    run_mark_dirty(core, run);
    return run;
}

static void forget_unused(struct core *core)
{
    for (const struct run *oldest; (oldest = g_queue_peek_head(&core->runs.resting));) {
        if (core->runs.resting.length <= RESTING_MAX &&
            core->now.monotonic_ms - oldest->live.used_ms < RESTING_MS)
            break;
        g_queue_pop_head_link(&core->runs.resting);
        g_hash_table_remove(core->runs.by_id, oldest->id);
    }
}

void run_cache_release(struct core *core)
{
    g_hash_table_remove_all(core->runs.unindexed);
    EACH_VALUE (struct run, run, core->runs.touched) {
        if (is_active(run))
            continue;
        if (run->lifecycle.stopped) {
            g_hash_table_remove(core->runs.by_id, run->id);
        } else {
            run->live.used_ms = core->now.monotonic_ms;
            run->live.resting.data = run;
            g_queue_push_tail_link(&core->runs.resting, &run->live.resting);
        }
    }
    g_hash_table_remove_all(core->runs.touched);
    forget_unused(core);
}
