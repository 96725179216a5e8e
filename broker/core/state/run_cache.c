#include "broker/core/state/run_cache.h"

#include "broker/core/state/result.h"
#include "broker/core/state/run_loader.h"
#include "common/base/each.h"

/* A run at rest is kept for a while, so that a long conversation is not replayed for each turn.
 * When it is dropped its waiters are too, and those clients ask again. */
#define RESTING_MAX 1024
#define RESTING_MS 600000
/* A run that has stopped is kept only between the pages of its result. */
#define BEING_READ_MAX 16
#define BEING_READ_MS 10000
/* Each is a few milliseconds' work. */
#define LOAD_SLICE_BYTES (2 * MIB)
#define FREED_AT_ONCE 8192

/* Keeps the run in memory until the next flush has looked at it. */
static void touch(struct core *core, struct run *run)
{
    g_hash_table_insert(core->runs.touched, (char *)run->id, run);
    if (g_steal_pointer(&run->live.resting.data))
        g_queue_unlink(run->live.resting_in, &run->live.resting);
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

static void destroy_loader(void *loader)
{
    run_destroy(((struct run_loader *)loader)->run);
    g_free(loader);
}

/* Goes on from where the last call for that id stopped. Sets *run only once it is done. */
static enum load_state load(struct core *core, const char *id, const char *key, bool may_skip,
                            size_t bytes_max, struct run **run, struct error *err)
{
    struct run_loader *earlier = id ? g_hash_table_lookup(core->runs.loaders, id) : NULL;
    struct run_loader loader = {.may_skip = may_skip};
    if (earlier && (may_skip || !earlier->run->skipped.run_seq)) {
        loader = *earlier;
        earlier->run = NULL;
    }
    if (earlier)
        g_hash_table_remove(core->runs.loaders, id);
    enum load_state state = run_loader_advance(core, &loader, id, key, bytes_max, err);
    *run = state == LOAD_DONE ? g_steal_pointer(&loader.run) : NULL;
    if (*run)
        (*run)->live.is_being_read = earlier != NULL;
    if (state == LOAD_UNFINISHED)
        g_hash_table_insert(core->runs.loaders, g_strdup(id), g_memdup2(&loader, sizeof loader));
    else
        run_destroy(loader.run);
    return state;
}

static enum load_state find(struct core *core, const char *id, const char *key, size_t bytes_max,
                            struct run **run, struct error *err)
{
    *run = id ? g_hash_table_lookup(core->runs.by_id, id)
              : g_hash_table_lookup(core->runs.unindexed, key);
    struct run *loaded = NULL;
    enum load_state state = *run ? LOAD_DONE : load(core, id, key, true, bytes_max, &loaded, err);
    /* A key can lead to a run that is in memory already. */
    if (loaded && !(*run = g_hash_table_lookup(core->runs.by_id, loaded->id))) {
        *run = g_steal_pointer(&loaded);
        g_hash_table_insert(core->runs.by_id, (char *)(*run)->id, *run);
    }
    run_destroy(loaded);
    if (*run)
        touch(core, *run);
    return state;
}

/* False if it is not finished. */
static bool load_whole(struct core *core, struct run *run, size_t bytes_max)
{
    struct run_skipped *skipped = &run->skipped;
    if (!skipped->run_seq || skipped->whole || skipped->is_damaged)
        return true;
    struct error unused;
    enum load_state state = load(core, run->id, NULL, false, bytes_max, &skipped->whole, &unused);
    skipped->is_damaged = state != LOAD_UNFINISHED && !skipped->whole;
    run->live.is_being_read = true;
    return state != LOAD_UNFINISHED;
}

static size_t slice_bytes(const struct core *core)
{
    return core->settings.load_slice_bytes ? core->settings.load_slice_bytes : LOAD_SLICE_BYTES;
}

bool run_cache_load_slice(struct core *core, const char *id, struct run **run)
{
    struct error unused;
    return find(core, id, NULL, slice_bytes(core), run, &unused) != LOAD_UNFINISHED;
}

bool run_cache_load_whole_slice(struct core *core, struct run *run)
{
    return load_whole(core, run, slice_bytes(core));
}

const struct run *run_cache_whole(struct core *core, struct run *run, struct error *err)
{
    load_whole(core, run, SIZE_MAX);
    if (!run->skipped.is_damaged)
        return run_fullest(run);
    error_set(err, "the journal is damaged: the earlier records of run %s cannot be replayed",
              run->id);
    return NULL;
}

int run_cache_find(struct core *core, const char *id, const char *key, struct run **run,
                   struct error *err)
{
    if (find(core, id, key, SIZE_MAX, run, err) == LOAD_FAILED)
        return error_set(err, "the journal is damaged: %s", err->text);
    return 0;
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

static void drop(struct run_cache *cache, struct run *run)
{
    g_hash_table_steal(cache->by_id, run->id);
    if (run->run_seq < FREED_AT_ONCE) {
        run_destroy(run);
        return;
    }
    run_remains_free_some(&cache->remains, SIZE_MAX);
    cache->remains = run_dismantle(run);
}

static void forget_unused(struct core *core, GQueue *queue, guint count_max, int64_t unused_ms)
{
    for (struct run *oldest; (oldest = g_queue_peek_head(queue));) {
        if (queue->length <= count_max && core->now.monotonic_ms - oldest->live.used_ms < unused_ms)
            break;
        g_queue_pop_head_link(queue);
        drop(&core->runs, oldest);
    }
}

void run_cache_release(struct core *core)
{
    struct run_cache *cache = &core->runs;
    g_hash_table_remove_all(cache->unindexed);
    EACH_VALUE (struct run, run, cache->touched) {
        if (is_active(run))
            continue;
        if (run->lifecycle.stopped && !run->live.is_being_read) {
            drop(cache, run);
        } else {
            run->live.used_ms = core->now.monotonic_ms;
            run->live.resting.data = run;
            run->live.resting_in = run->lifecycle.stopped ? &cache->being_read : &cache->resting;
            g_queue_push_tail_link(run->live.resting_in, &run->live.resting);
        }
    }
    g_hash_table_remove_all(cache->touched);
    forget_unused(core, &cache->resting, RESTING_MAX, RESTING_MS);
    forget_unused(core, &cache->being_read, BEING_READ_MAX, BEING_READ_MS);
    run_remains_free_some(&cache->remains, FREED_AT_ONCE);
}

bool run_cache_forget(struct core *core, const char *id)
{
    struct run *run = g_hash_table_lookup(core->runs.by_id, id);
    g_hash_table_remove(core->runs.loaders, id);
    if (!run)
        return true;
    if (!run->live.resting.data)
        return false;
    g_queue_unlink(run->live.resting_in, &run->live.resting);
    drop(&core->runs, run);
    return true;
}

int64_t run_cache_count_in_use(const struct core *core)
{
    const struct run_cache *cache = &core->runs;
    return g_hash_table_size(cache->by_id) - cache->resting.length - cache->being_read.length;
}

void run_cache_init(struct run_cache *cache)
{
    *cache = (struct run_cache){
        .by_id = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)run_destroy),
        .touched = g_hash_table_new(g_str_hash, g_str_equal),
        .unindexed = g_hash_table_new(g_str_hash, g_str_equal),
        .loaders = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, destroy_loader),
        .pipelines = pipeline_cache_create()};
}

void run_cache_clear(struct run_cache *cache)
{
    GHashTable *tables[] = {cache->touched, cache->unindexed, cache->loaders, cache->by_id};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        g_hash_table_unref(tables[i]);
    run_remains_free_some(&cache->remains, SIZE_MAX);
    pipeline_cache_destroy(cache->pipelines);
}
