#include "broker/core/flow/advance.h"

#include "broker/core/flow/approval_requests.h"
#include "broker/core/flow/checkpoints.h"
#include "broker/core/flow/interpreter.h"
#include "broker/core/flow/jobs.h"
#include "broker/core/flow/notifications.h"
#include "broker/core/flow/turns.h"
#include "broker/core/flow/walk.h"
#include "broker/core/ledger/admission.h"
#include "broker/core/scheduler/actor_pool.h"
#include "broker/core/scheduler/leases.h"
#include "broker/core/scheduler/worker_match.h"
#include "broker/core/scheduler/workers.h"
#include "broker/core/state/run_cache.h"
#include "common/base/each.h"

static void emit_stopped(struct core *core, struct run *run, struct record_run_stopping how)
{
    if (how.status == RUN_PAUSED) {
        core_emit(core, run,
                  (struct record){.type = RECORD_RUN_PAUSED,
                                  .run_paused = {how.reason, how.error, how.cause}});
        return;
    }
    if (how.status != RUN_FAILED)
        approvals_void(core, run, NULL);
    core_emit(
        core, run,
        (struct record){.type = RECORD_RUN_FINISHED,
                        .run_finished = {how.status, how.error, tally_cost(&run->account.tally),
                                         run->account.tally.unconfirmed_nanousd, how.cause}});
}

/* How the run stops; no status if it goes on. */
static struct record_run_stopping conclude(const struct walk_context *context,
                                           enum flow_state state,
                                           const struct record_run_stopping *asked)
{
    const char *trouble = context->trouble.text;
    const struct cause *cause = context->cause.kind ? &context->cause : NULL;
    const char *unknown = context->reason == PAUSE_OUTCOME_UNKNOWN ? trouble : NULL;
    /* A run that finished just as it was asked to pause has finished all the same. */
    if (state == FLOW_DONE)
        return (struct record_run_stopping){RUN_DONE};
    if (asked && asked->status != RUN_PAUSED)
        return *asked;
    if ((state & FLOW_FAILED) && walk_others_have_finished(state))
        return (struct record_run_stopping){RUN_FAILED, .error = trouble, .cause = cause};
    if (asked)
        return (struct record_run_stopping){RUN_PAUSED, asked->reason,
                                            asked->error ? asked->error : unknown, asked->cause};
    if ((state & FLOW_BLOCKED) && walk_others_have_finished(state))
        return (struct record_run_stopping){RUN_PAUSED, context->reason, trouble, cause};
    bool will_wake = state & (FLOW_AWAITS_JOB | FLOW_AWAITS_WAKEUP | FLOW_REPEATS);
    if (!context->has_worker &&
        ((state & FLOW_BUSY) || (will_wake && !context->run->lifecycle.held_back)))
        return (struct record_run_stopping){RUN_PAUSED, PAUSE_NO_WORKER};
    return (struct record_run_stopping){RUN_NONE};
}

/* Takes back every actor and every request for one, except for notifications. */
static void withdraw(struct core *core, struct run *run)
{
    EACH_VALUE (struct activation, activation, run->flow.activations) {
        if (activation->lease_kind == LEASE_NOTIFY)
            continue;
        admission_withdraw(core, activation);
        actor_pool_unpark(core, activation);
        if (activation_held_lease(activation))
            leases_halt(core, activation);
        else
            leases_vacate(core, activation);
    }
}

/* `asked` is how the run has been asked to stop, or NULL. */
static void advance(struct core *core, struct run *run, const struct record_run_stopping *asked)
{
    struct walk_context context = {
        .core = core, .run = run, .has_worker = workers_has(core, run->worker)};
    context.is_ending = asked && asked->status != RUN_PAUSED;
    context.may_start = !asked && context.has_worker;
    jobs_advance(core, run, context.may_start);
    enum flow_state state = interpreter_walk(&context);
    state |= turns_end_closed(core, run);
    /* The walk may have closed a delegate that has jobs. */
    jobs_advance(core, run, context.may_start);
    /* A call may be waiting behind the hold of a branch that waits for a person. The run must then
     * show as waiting, or nobody would answer. */
    run->live.awaits_admission = (state & FLOW_AWAITS_ADMISSION) && !(state & FLOW_BUSY);
    run->live.working =
        (state & FLOW_BUSY) || (run->live.awaits_admission && !run->approvals.pending->len);
    struct record_run_stopping how = conclude(&context, state, asked);
    if (!how.status) {
        if ((state & FLOW_FAILED) && !run->lifecycle.failure)
            core_emit(core, run,
                      (struct record){.type = RECORD_RUN_FAILING,
                                      .run_failing = {context.trouble.text,
                                                      context.cause.kind ? &context.cause : NULL}});
        if (run->live.awaits_admission || run_status(run) == RUN_WAITING ||
            run_status(run) == RUN_SLEEPING)
            actor_pool_cool_down(core, run);
        return;
    }
    /* Recorded, so that the end of a job that this kills wakes nobody. */
    if (run_has_actors_at_work(run) && !run->lifecycle.stopping)
        core_emit(core, run, (struct record){.type = RECORD_RUN_STOPPING, .run_stopping = how});
    withdraw(core, run);
    run->live.working = run_has_actors_at_work(run);
    if (!run->live.working)
        emit_stopped(core, run, how);
}

void flow_advance_dirty(struct core *core)
{
    for (struct run *run; (run = run_cache_take_dirty(core));) {
        if (!run->lifecycle.stopped || run->lifecycle.stopping)
            advance(core, run, run->lifecycle.stopping);
        checkpoints_write_if_due(core, run);
        notifications_advance(core, run);
    }
}

struct obstacle flow_obstacle(const struct core *core, const struct run *run, struct arena *arena)
{
    struct obstacle obstacle = worker_match_obstacle(core, run, arena);
    if (!obstacle.text && (obstacle.text = admission_describe_trouble(run, arena)))
        obstacle.cause = COPY(arena, cause, (&(struct cause){CAUSE_PROVIDER}));
    return obstacle;
}

static void stop(struct core *core, struct run *run, struct record_run_stopping how)
{
    if (run_has_actors_at_work(run))
        core_emit(core, run, (struct record){.type = RECORD_RUN_STOPPING, .run_stopping = how});
    else
        advance(core, run, &how);
    run_mark_dirty(core, run);
}

void run_pause(struct core *core, struct run *run, enum pause_reason reason)
{
    if (!run->lifecycle.stopped && !run->lifecycle.stopping)
        stop(core, run, (struct record_run_stopping){RUN_PAUSED, reason});
}

void run_end(struct core *core, struct run *run, enum run_status status, const char *error)
{
    if (run_is_closed(run))
        return;
    approvals_void(core, run, NULL);
    stop(core, run, (struct record_run_stopping){status, .error = error});
}

void flow_stop_all(struct core *core)
{
    if (core->stopping)
        return;
    core->stopping = true;
    core->stopping_ms = core->now.monotonic_ms;
    core_announce(core, (struct msg){.type = MSG_STOPPING});
    EACH_VALUE (struct run, run, core->runs.by_id)
        if (run->live.working || run->live.awaits_admission || run_has_actors_at_work(run))
            run_pause(core, run, PAUSE_INTERRUPTED);
}
