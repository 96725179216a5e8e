#include "broker/core/scheduler/scheduler.h"

#include "broker/core/scheduler/actor_pool.h"
#include "broker/core/scheduler/ready_queues.h"
#include "broker/core/scheduler/workers.h"
#include "common/base/each.h"

static GHashTable *table_by_name(GDestroyNotify destroy)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, NULL, destroy);
}

struct scheduler *scheduler_create(void)
{
    struct scheduler *scheduler = g_new(struct scheduler, 1);
    *scheduler = (struct scheduler){.workers = table_by_name((GDestroyNotify)worker_destroy),
                                    .actors = table_by_name((GDestroyNotify)actor_destroy),
                                    .parked = table_by_name(NULL),
                                    .queues = table_by_name((GDestroyNotify)ready_queue_destroy)};
    return scheduler;
}

void scheduler_destroy(struct scheduler *scheduler)
{
    g_hash_table_unref(scheduler->queues);
    g_hash_table_unref(scheduler->parked);
    g_hash_table_unref(scheduler->actors);
    g_hash_table_unref(scheduler->workers);
    g_free(scheduler);
}

struct run_search {
    bool counts_waiting; /* runs that only wait for a person */
    bool found;
};

static bool find_needy_run(void *context, const struct run_row *row)
{
    struct run_search *search = context;
    search->found = search->counts_waiting || row->status != RUN_WAITING || row->wakes;
    return !search->found;
}

static bool has_runs(struct core *core, const struct worker *worker)
{
    const char *id = worker->id.text;
    EACH_VALUE (const struct run, run, core->runs.by_id)
        if (!run->live.resting.data && g_str_equal(run->worker, id))
            return true;
    struct run_search search = {worker->exit_policy != EXIT_POLICY_DRAINING ||
                                actor_pool_has_parked(core, worker)};
    if (!core->stopping)
        core->effects.read_runs(core->effects.context,
                                &(struct run_query){SELECT_WORKER, .worker = id}, find_needy_run,
                                &search);
    return search.found;
}

static bool is_needed(struct core *core, const struct worker *worker)
{
    if (worker->fleet || peer_key(worker->id.text)) {
        EACH_VALUE (const struct actor, actor, core->scheduler->actors)
            if (actor->worker == worker && actor->activation)
                return true;
        return false;
    }
    /* After a restart, a parked actor may not have told the new broker of itself yet. */
    return (worker->actors_reported > worker->actor_count && !core->stopping) ||
           has_runs(core, worker);
}

void scheduler_dismiss_unneeded(struct core *core)
{
    EACH_VALUE (struct worker, worker, core->scheduler->workers) {
        if (worker->is_need_known || worker->busy || !(worker->exit_policy || core->stopping))
            continue;
        worker->dismissed = worker->dismissed || !is_needed(core, worker);
        if (worker->dismissed)
            core_send(core, worker->id.text, (struct msg){.type = MSG_DISMISS});
        /* Its next heartbeat clears this, so a dismissal that was lost is sent again. */
        worker->is_need_known = true;
    }
}

static void nudge_run(struct core *core, const struct run *run)
{
    EACH_VALUE (const struct activation, activation, run->flow.activations)
        if (activation_held_lease(activation))
            core_send(core, activation->turn->lease->actor, (struct msg){.type = MSG_NUDGE});
}

void scheduler_nudge_runs(struct core *core, const char *id_prefix)
{
    if (strlen(id_prefix) >= ID_LENGTH) {
        const struct run *named = g_hash_table_lookup(core->runs.by_id, id_prefix);
        if (named)
            nudge_run(core, named);
        return;
    }
    EACH_VALUE (const struct run, run, core->runs.by_id)
        if (g_str_has_prefix(run->id, id_prefix))
            nudge_run(core, run);
}

void scheduler_describe(const struct core *core, struct msg_state *state, struct arena *arena)
{
    struct worker_row *workers =
        arena_new(arena, struct worker_row, g_hash_table_size(core->scheduler->workers));
    struct actor_row *actors =
        arena_new(arena, struct actor_row, g_hash_table_size(core->scheduler->actors));

    state->workers = (struct worker_row_list){workers, 0};
    state->actors = (struct actor_row_list){actors, 0};
    EACH_VALUE (const struct worker, worker, core->scheduler->workers)
        if (worker->name) {
            struct worker_row *row = &workers[state->workers.count++];
            int64_t silent_ms = core->now.monotonic_ms - worker->heard_ms;
            *row = worker_describe(worker);
            row->silent_ms = worker_is_overdue(core, worker) ? silent_ms : 0;
        }
    EACH_VALUE (const struct actor, actor, core->scheduler->actors)
        if (actor->pid && (actor->state != ACTOR_LEAVING || *actor->run.text))
            actors[state->actors.count++] =
                (struct actor_row){.pid = actor->pid,
                                   .kind = actor->kind,
                                   .run = *actor->run.text ? actor->run.text : NULL,
                                   .agent = actor->agent_name,
                                   .worker = actor->worker->name,
                                   .worker_pid = actor->worker->pid};
}

int64_t scheduler_busy_slots(const struct core *core)
{
    int64_t count = 0;
    EACH_VALUE (const struct worker, worker, core->scheduler->workers)
        count += (int64_t)worker->busy;
    return count;
}
