#include "broker/core/flow/run_moves.h"

#include "broker/core/scheduler/leases.h"
#include "broker/core/state/run_cache.h"
#include "common/base/each.h"
#include "common/pipeline/pipeline.h"
#include "common/pipeline/variables.h"

/* A valid id that no process has. */
#define NO_WORKER "0000000000000000"

static bool may_need_worker(const struct run *run)
{
    return !run->lifecycle.stopped || run_undelivered(run);
}

/* It leaves out the idle conversations that are not in memory. Caller frees. */
static GPtrArray *runs_that_need(struct core *core, const struct worker *worker)
{
    const char *id = worker->id.text;
    g_ptr_array_unref(run_cache_load_all(core, (struct run_query){SELECT_WORKER, .worker = id}));
    GPtrArray *runs = g_ptr_array_new();
    EACH_VALUE (struct run, run, core->runs.by_id)
        if (g_str_equal(run->worker, id) && may_need_worker(run))
            g_ptr_array_add(runs, run);
    return runs;
}

void run_moves_withdraw(struct core *core, struct run *run)
{
    if (!may_need_worker(run))
        return;
    leases_leave_worker(core, run);
    EACH_VALUE (struct activation, activation, run->flow.activations)
        leases_halt(core, activation);
    core_emit(core, run,
              (struct record){.type = RECORD_WORKER_CHANGED, .worker_changed = {NO_WORKER}});
    run_mark_dirty(core, run);
}

void run_moves_withdraw_all(struct core *core, const struct worker *worker, struct texts except)
{
    g_autoptr(GHashTable) kept = g_hash_table_new(g_str_hash, g_str_equal);
    EACH (id, except)
        g_hash_table_add(kept, (char *)*id);
    g_autoptr(GPtrArray) runs = runs_that_need(core, worker);
    EACH_IN (struct run, run, runs)
        if (!g_hash_table_contains(kept, run->id))
            run_moves_withdraw(core, run);
}

static bool is_shareable(const struct worker *worker)
{
    return worker->environment && !worker->fleet && !worker->dismissed &&
           worker->exit_policy == EXIT_POLICY_DETACHED;
}

/* Runs only ever move to an older worker, so none moves back and forth. */
static const struct worker *oldest_alike(const struct core *core, const struct worker *worker)
{
    const struct worker *oldest = worker;
    EACH_VALUE (const struct worker, other, core->scheduler->workers)
        if (other->number < oldest->number && is_shareable(other) &&
            g_str_equal(other->environment, worker->environment) && !worker_is_overdue(core, other))
            oldest = other;
    return oldest;
}

/* Two workers with one digest can still differ in these variables. */
static bool reads_shell_variable(const struct run *run)
{
    EACH (name, run->pipeline->expected_env)
        if (variables_is_set_by_shell(*name))
            return true;
    return false;
}

/* A worker remembers the key that a command printed, and the same command may have printed another
 * account's for an older worker. */
static bool has_key_command(const struct run *run)
{
    EACH (agent, run->pipeline->agents)
        for (size_t i = 0; agent_model(agent, i); i++)
            if (agent_model(agent, i)->provider->api_key_command.count)
                return true;
    return false;
}

void run_moves_merge(struct core *core, struct worker *worker)
{
    if (!is_shareable(worker) || worker->actor_count || worker->actors_reported || core->stopping)
        return;
    const struct worker *heir = oldest_alike(core, worker);
    if (heir == worker)
        return;
    g_autoptr(GPtrArray) runs = runs_that_need(core, worker);
    EACH_IN (struct run, run, runs) {
        if (run_status(run) == RUN_IDLE || reads_shell_variable(run) || has_key_command(run))
            continue;
        leases_move_run(core, run, heir->id.text);
        run_mark_dirty(core, run);
    }
}
