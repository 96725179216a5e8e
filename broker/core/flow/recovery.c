#include "broker/core/flow/recovery.h"

#include "broker/core/ledger/calls.h"
#include "broker/core/ledger/ledger_state.h"
#include "broker/core/scheduler/leases.h"
#include "broker/core/state/run_cache.h"
#include "common/base/each.h"

static void record_death(struct core *core, const struct activation *activation, const char *cause)
{
    struct lease *lease = activation_held_lease(activation);
    struct record death = {.type = RECORD_ACTOR_DIED, .actor_died = {cause}};
    if (lease) {
        calls_give_up(core, lease, "its actor died");
        core_emit_on(core, lease, 0, death);
    } else {
        core_emit_for(core, activation, death);
    }
}

void recovery_lose_actor(struct core *core, struct actor *actor, const char *cause)
{
    const struct activation *activation = actor->activation;
    if (activation) {
        record_death(core, activation, cause);
        run_mark_dirty(core, activation->run);
    }
    actor_pool_remove(core, actor);
    ledger_reconsider(core);
}

/* The actor is not at fault, so this does not count as one of its activation's deaths. */
static void evict(struct core *core, struct actor *actor, const char *cause)
{
    struct lease *lease = actor->activation ? activation_held_lease(actor->activation) : NULL;
    if (lease) {
        calls_give_up(core, lease, cause);
        core_emit_on(core, lease, 0,
                     (struct record){.type = RECORD_LEASE_ENDED, .lease_ended = {cause}});
    }
    if (actor->activation)
        run_mark_dirty(core, actor->activation->run);
    actor_pool_remove(core, actor);
}

void recovery_lose_worker(struct core *core, struct worker *worker, const char *cause)
{
    const char *id = worker->id.text;
    /* Its waiting and sleeping runs may not be in memory. */
    g_ptr_array_unref(run_cache_load_all(core, (struct run_query){SELECT_WORKER, .worker = id}));
    g_autoptr(GList) actors = g_hash_table_get_values(core->scheduler->actors);
    for (GList *link = actors; link; link = link->next)
        if (((struct actor *)link->data)->worker == worker)
            evict(core, link->data, cause);
    EACH_VALUE (struct run, run, core->runs.by_id) {
        if (g_str_equal(run->worker, id)) {
            leases_leave_worker(core, run);
            run_mark_dirty(core, run);
        }
    }
    workers_remove(core, worker);
}

static bool is_gone(const struct core *core, const struct worker *worker)
{
    return !core->effects.is_alive(core->effects.context, worker->id.text);
}

static void lose_workers_if(struct core *core,
                            bool (*is_lost)(const struct core *core, const struct worker *worker),
                            const char *cause)
{
    g_autoptr(GList) workers = g_hash_table_get_values(core->scheduler->workers);
    for (GList *link = workers; link; link = link->next)
        if (is_lost(core, link->data))
            recovery_lose_worker(core, link->data, cause);
}

void recovery_check_workers(struct core *core)
{
    lose_workers_if(core, is_gone, "its worker is gone");
}

void recovery_tick(struct core *core)
{
    lose_workers_if(core, worker_is_silent, "its worker fell silent");
    g_autoptr(GPtrArray) stuck = g_ptr_array_new();
    actor_pool_tick(core, stuck);
    EACH_IN (struct actor, actor, stuck)
        recovery_lose_actor(core, actor, "was given up, since it did not stop in time");
}

static bool expect_worker(void *core, const struct run_row *row)
{
    workers_expect(core, row->worker);
    return true;
}

void recovery_start(struct core *core)
{
    core->effects.read_runs(core->effects.context, &(struct run_query){SELECT_WORKER},
                            expect_worker, core);
    g_autoptr(GPtrArray) runs = run_cache_load_all(core, (struct run_query){.scope = RUNS_ACTIVE});
    /* No call is granted before the next flush, by when every hold has been counted again. */
    EACH_IN (struct run, run, runs) {
        workers_expect(core, run->worker);
        leases_adopt(core, run);
        calls_adopt(core, run);
        run_mark_dirty(core, run);
    }
}
