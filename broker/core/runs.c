#include "broker/core/runs.h"

#include "broker/core/advance.h"
#include "broker/core/calls.h"
#include "broker/core/placement.h"
#include "broker/core/result.h"
#include "broker/core/waiters.h"

/* A run at rest is kept for a while, so that a long conversation is not replayed for each turn.
 * Its waiters go with it, and ask again. */
#define RESTING_MAX 1024
#define RESTING_MS 600000
/* In one tick, so that many that are due at once do not hold up everything else. */
#define WAKINGS_MAX 256

static void touch(struct core *core, struct run *run)
{
    g_hash_table_insert(core->touched, (char *)run->id, run);
    if (g_steal_pointer(&run->resting.data))
        g_queue_unlink(&core->resting, &run->resting);
}

void runs_set_changed(struct core *core, struct run *run)
{
    run->changed = true;
    touch(core, run);
}

int core_replay(struct core *core, const struct record *record, struct error *err)
{
    if (!core->loading)
        core->loading = run_create(record->run);
    return run_apply(core->loading, record, err);
}

int runs_find(struct core *core, const char *id, const char *key, struct run **run,
              struct error *err)
{
    *run = id ? g_hash_table_lookup(core->runs, id) : NULL;
    int status = *run ? 0 : core->effects.load(core->effects.context, id, key, err);
    struct run *loaded = g_steal_pointer(&core->loading);
    /* A key can lead to a run that is in memory already. */
    if (status == 0 && loaded && !(*run = g_hash_table_lookup(core->runs, loaded->id))) {
        *run = g_steal_pointer(&loaded);
        g_hash_table_insert(core->runs, (char *)(*run)->id, *run);
    }
    run_destroy(loaded);
    if (*run)
        touch(core, *run);
    return status;
}

struct run *runs_named(struct core *core, const struct msg *msg, struct error *err)
{
    struct run *run = NULL;
    if (!msg->run)
        error_set(err, "%s names no run", msg_type_names[msg->type]);
    else if (runs_find(core, msg->run, NULL, &run, err) == 0 && !run)
        error_set(err, "there is no run %s", msg->run);
    return run;
}

/* One damaged run must not keep the others from going on; whoever asks for it is told. */
static struct run *load(struct core *core, const char *id)
{
    struct error unused;
    return runs_named(core, &(struct msg){.run = id}, &unused);
}

static bool is_active(const struct run *run)
{
    if (run->working || run->in_line || run->stopping || run->leaving || run->held[LEASE_TURN])
        return true;
    EACH_IN (const struct activation, errand, run->errands)
        if (errand->queued || errand->actor)
            return true;
    return false;
}

static void write_index(struct core *core, struct run *run)
{
    g_autoptr(Arena) arena = arena_create();
    struct run_entry entry = {result_row(run, arena), run->submission->key, RUNS_ALL};
    struct worker *worker = g_hash_table_lookup(core->workers, run->worker);
    enum run_status status = entry.row.status;
    if (is_active(run))
        entry.scope = RUNS_ACTIVE;
    else if (!run_has_finished(run) || entry.row.undelivered)
        entry.scope = RUNS_UNFINISHED;
    if (worker && (status == RUN_WAITING || (status == RUN_SLEEPING && !run->held_back)))
        entry.row.worker = run->worker;
    if (worker)
        worker->is_judged = false;
    if (entry.row.wakes)
        core->wakes_ms = MIN(core->wakes_ms, entry.row.wakes);
    core->effects.index(core->effects.context, &entry);
    run->changed = false;
}

struct run *runs_start(struct core *core, const char *id,
                       const struct record_run_started *submission)
{
    struct run *run = run_create(id);
    g_hash_table_insert(core->runs, (char *)run->id, run);
    core_emit(core, run, (struct record){.type = RECORD_RUN_STARTED, .run_started = *submission});
    /* The next message may look for this key. */
    if (submission->key)
        write_index(core, run);
    return run;
}

static bool collect_id(void *ids, const struct run_row *row)
{
    g_ptr_array_add(ids, g_strdup(row->id));
    return true;
}

static GPtrArray *ids_of(struct core *core, struct run_query query)
{
    GPtrArray *ids = g_ptr_array_new_with_free_func(g_free);
    core->effects.read_runs(core->effects.context, &query, collect_id, ids);
    return ids;
}

static bool expect_worker(void *core, const struct run_row *row)
{
    workers_expect(core, row->worker);
    return true;
}

void core_recover(struct core *core)
{
    core->effects.read_runs(core->effects.context, &(struct run_query){SELECT_WORKER},
                            expect_worker, core);
    g_autoptr(GPtrArray) ids = ids_of(core, (struct run_query){.scope = RUNS_ACTIVE});
    /* Oldest first. No call is granted before the next flush, when every hold is known again. */
    for (guint i = ids->len; i-- > 0;) {
        struct run *run = load(core, ids->pdata[i]);
        if (!run)
            continue;
        workers_expect(core, run->worker);
        placement_adopt(core, run);
        calls_adopt(core, run);
        run_advance(core, run);
    }
}

void runs_load_of_worker(struct core *core, const char *worker)
{
    g_autoptr(GPtrArray) ids = ids_of(core, (struct run_query){SELECT_WORKER, .worker = worker});
    EACH_IN (const char, id, ids)
        load(core, id);
}

struct need {
    bool counting_waiting, found;
};

static bool note_need(void *context, const struct run_row *row)
{
    struct need *need = context;
    need->found = need->counting_waiting || row->status != RUN_WAITING || row->wakes;
    return !need->found;
}

bool runs_need_worker(struct core *core, const char *worker, bool counting_waiting)
{
    EACH_VALUE (const struct run, run, core->runs)
        if (!run->resting.data && g_str_equal(run->worker, worker))
            return true;
    struct need need = {counting_waiting};
    if (!core->stopping)
        core->effects.read_runs(core->effects.context,
                                &(struct run_query){SELECT_WORKER, .worker = worker}, note_need,
                                &need);
    return need.found;
}

static bool collect_due(void *context, const struct run_row *row)
{
    struct core *core = context;
    if (row->wakes > core->now.wall_ms) {
        core->wakes_ms = row->wakes;
        return false;
    }
    g_queue_push_tail(&core->due, g_strdup(row->id));
    return true;
}

/* Every run that is due gets its turn before any is looked up again, so one that cannot be loaded
 * holds up no other. */
void runs_tick(struct core *core)
{
    if (core->stopping)
        return;
    if (!core->due.length && core->now.wall_ms >= core->wakes_ms) {
        core->wakes_ms = INT64_MAX;
        core->effects.read_runs(core->effects.context, &(struct run_query){SELECT_WAKING},
                                collect_due, core);
    }
    for (int i = 0; i < WAKINGS_MAX && core->due.length; i++) {
        g_autofree char *id = g_queue_pop_head(&core->due);
        struct run *run = load(core, id);
        if (run)
            run_advance(core, run);
    }
}

static void forget_unused(struct core *core)
{
    for (const struct run *oldest; (oldest = g_queue_peek_head(&core->resting));) {
        if (core->resting.length <= RESTING_MAX &&
            core->now.monotonic_ms - oldest->used_ms < RESTING_MS)
            break;
        g_queue_pop_head_link(&core->resting);
        g_hash_table_remove(core->runs, oldest->id);
    }
}

void runs_flush(struct core *core)
{
    EACH_VALUE (struct run, run, core->touched) {
        if (run->changed)
            write_index(core, run);
        waiters_answer(core, run);
        if (is_active(run))
            continue;
        if (run->stopped) {
            g_hash_table_remove(core->runs, run->id);
        } else {
            run->used_ms = core->now.monotonic_ms;
            run->resting.data = run;
            g_queue_push_tail_link(&core->resting, &run->resting);
        }
    }
    g_hash_table_remove_all(core->touched);
    forget_unused(core);
}
