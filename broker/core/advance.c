#include "broker/core/advance.h"

#include "broker/core/approvals.h"
#include "broker/core/errands.h"
#include "broker/core/flow.h"
#include "broker/core/placement.h"
#include "broker/core/runs.h"

static bool has_actors_at_work(const struct run *run)
{
    return run->held[LEASE_TURN] || run->held[LEASE_JOB];
}

static void emit_stopped(struct core *core, struct run *run, struct record_run_stopping how)
{
    if (how.status == RUN_PAUSED) {
        core_emit(
            core, run,
            (struct record){.type = RECORD_RUN_PAUSED, .run_paused = {how.reason, how.error}});
        return;
    }
    if (how.status != RUN_FAILED)
        approvals_void(core, run, NULL);
    core_emit(core, run,
              (struct record){.type = RECORD_RUN_FINISHED,
                              .run_finished = {how.status, how.error, tally_cost(&run->tally),
                                               run->tally.unconfirmed_nanousd}});
}

/* Whether the branches beside a failed or blocked one have done all that the run waits for.
 *
 * After a failure they finish, however long that takes. A pause waits only for what it would
 * destroy: an approval or a wakeup is still there when the run is resumed, but a job is not. */
static bool have_others_finished(enum flow_state state)
{
    enum flow_state awaited = FLOW_BUSY | FLOW_AWAITS_JOB;
    if (state & FLOW_FAILED)
        awaited |= FLOW_IN_LINE | FLOW_AWAITS_PERSON | FLOW_AWAITS_WAKEUP;
    return !(state & awaited);
}

/* How the run stops; no status if it goes on. */
static struct record_run_stopping conclude(const struct survey *survey, enum flow_state state,
                                           const struct record_run_stopping *asked)
{
    const char *trouble = survey->trouble.text;
    const char *doubt = survey->reason == PAUSE_OUTCOME_UNKNOWN ? trouble : NULL;
    /* Work that ended as a pause was asked for has ended all the same. */
    if (state == FLOW_DONE)
        return (struct record_run_stopping){RUN_DONE};
    if (asked && asked->status != RUN_PAUSED)
        return *asked;
    if ((state & FLOW_FAILED) && have_others_finished(state))
        return (struct record_run_stopping){RUN_FAILED, .error = trouble};
    if (asked)
        return (struct record_run_stopping){RUN_PAUSED, asked->reason,
                                            asked->error ? asked->error : doubt};
    if ((state & FLOW_BLOCKED) && have_others_finished(state))
        return (struct record_run_stopping){RUN_PAUSED, survey->reason, trouble};
    bool will_wake = state & (FLOW_AWAITS_JOB | FLOW_AWAITS_WAKEUP | FLOW_REPEATS);
    if (!survey->has_worker && ((state & FLOW_BUSY) || (will_wake && !survey->run->held_back)))
        return (struct record_run_stopping){RUN_PAUSED, PAUSE_NO_WORKER};
    return (struct record_run_stopping){RUN_NONE};
}

/* `asked` is how the run has been asked to stop, or NULL. */
static void advance(struct core *core, struct run *run, const struct record_run_stopping *asked)
{
    struct survey survey = {.core = core, .run = run, .has_worker = workers_has(core, run->worker)};
    survey.is_ending = asked && asked->status != RUN_PAUSED;
    survey.may_start = !asked && survey.has_worker;
    errands_tend_jobs(core, run, survey.may_start);
    enum flow_state state = flow_walk(&survey);
    /* The hold that it is in line behind may be that of a branch which waits for a person. */
    run->in_line = (state & FLOW_IN_LINE) && !(state & FLOW_BUSY);
    run->working = (state & FLOW_BUSY) || (run->in_line && !run->pending->len);
    struct record_run_stopping how = conclude(&survey, state, asked);
    if (!how.status) {
        if ((state & FLOW_FAILED) && !run->failure)
            core_emit(
                core, run,
                (struct record){.type = RECORD_RUN_FAILING, .run_failing = {survey.trouble.text}});
        if (run_status(run) == RUN_WAITING || run_status(run) == RUN_SLEEPING)
            placement_cool_down(core, run);
        return;
    }
    /* Recorded, so that the end of a job that this kills wakes nobody. */
    if (has_actors_at_work(run) && !run->stopping)
        core_emit(core, run, (struct record){.type = RECORD_RUN_STOPPING, .run_stopping = how});
    placement_withdraw(core, run);
    run->working = has_actors_at_work(run);
    if (!run->working)
        emit_stopped(core, run, how);
}

void run_advance(struct core *core, struct run *run)
{
    if (!run->stopped || run->stopping)
        advance(core, run, run->stopping);
    errands_tend_notifications(core, run);
    runs_set_changed(core, run);
}

static void stop(struct core *core, struct run *run, struct record_run_stopping how)
{
    if (has_actors_at_work(run))
        core_emit(core, run, (struct record){.type = RECORD_RUN_STOPPING, .run_stopping = how});
    else
        advance(core, run, &how);
    run_advance(core, run);
}

void run_pause(struct core *core, struct run *run, enum pause_reason reason)
{
    if (run->stopped || run->stopping)
        run_advance(core, run);
    else
        stop(core, run, (struct record_run_stopping){RUN_PAUSED, reason});
}

void run_end(struct core *core, struct run *run, enum run_status status, const char *error)
{
    if (run_is_closed(run))
        return;
    approvals_void(core, run, NULL);
    stop(core, run, (struct record_run_stopping){status, .error = error});
}
