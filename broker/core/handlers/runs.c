#include "broker/core/handlers/runs.h"

#include "broker/core/flow/advance.h"
#include "broker/core/handlers/conversations.h"
#include "broker/core/handlers/run_inputs.h"
#include "broker/core/handlers/run_workers.h"
#include "broker/core/ledger/budgets.h"
#include "broker/core/ledger/ceilings.h"
#include "broker/core/scheduler/leases.h"
#include "broker/core/scheduler/workers.h"
#include "common/pipeline/pipeline.h"

bool run_can_resume(const struct run *run)
{
    return run->lifecycle.stopped == RUN_PAUSED || run->lifecycle.stopped == RUN_FAILED;
}

bool run_is_running(const struct run *run)
{
    return !run->lifecycle.stopped && (run->live.working || run->live.awaits_admission ||
                                       run->lifecycle.stopping || run->leases.held[LEASE_TURN]);
}

void runs_resume(struct core *core, struct run *run, struct record_run_resumed resumed)
{
    const struct pipeline *edited = resumed.pipeline;
    g_autoptr(Arena) arena = arena_create();
    if (edited && (pipeline_equals(run->pipeline, edited) ||
                   run_check_edit(run, edited, &(struct error){0}) < 0 ||
                   run_inputs_reload(run, edited, &resumed.inputs, arena, &(struct error){0}) < 0))
        resumed.pipeline = NULL;
    if (run_is_on_fleet(run))
        resumed.worker = WORKER_FLEET;
    /* Its notifications may still be queued for the worker that it had. */
    if (!g_str_equal(run->worker, resumed.worker))
        leases_leave_worker(core, run);
    workers_expect(core, resumed.worker);
    core_emit(core, run, (struct record){.type = RECORD_RUN_RESUMED, .run_resumed = resumed});
}

int runs_check_not_ended(struct request *request, enum run_status goal, struct error *err)
{
    const struct run *run = request->run;
    const struct run_lifecycle *lifecycle = &run->lifecycle;
    enum run_status end = lifecycle->stopping ? lifecycle->stopping->status : lifecycle->stopped;
    bool has_ended = run_is_closed(run) || (lifecycle->stopped == RUN_FAILED && goal == RUN_PAUSED);
    if (!has_ended || end == goal)
        return 0;
    return refuse_for(
        request, REFUSAL_CLOSED, (struct cause){CAUSE_ENDED, .status = end},
        error_set(err, "run %s has already ended: it is %s", run->id, run_status_names[end]));
}

static int check_edit(const struct run *run, const struct pipeline *edited, struct error *err)
{
    return pipeline_check(edited, err) < 0 ? -1 : run_check_edit(run, edited, err);
}

int on_resume(struct core *core, struct request *request, struct error *err)
{
    struct run *run = request->run;
    const struct msg_resume *resume = &request->msg->resume;
    /* A run that has ended may still need a worker for its notifications. */
    if (!resume->only_offer && !run_undelivered(run) &&
        runs_check_not_ended(request, RUN_RUNNING, err) < 0)
        return -1;
    struct run_terms terms =
        ceilings_reload(run,
                        (struct run_terms){resume->pipeline ? resume->pipeline : run->pipeline,
                                           {resume->max_nanousd}},
                        request->arena);
    /* Only a reload records the pipeline, and it is the pipeline that names the default budget. */
    if (resume->pipeline)
        terms = ceilings_bound(terms, request->arena);
    if (run_workers_check(core, request, resume->worker, err) < 0 ||
        (resume->pipeline && check_edit(run, resume->pipeline, err) < 0) ||
        (resume->pipeline && refuse(request, REFUSAL_INVALID,
                                    run_inputs_reload(run, resume->pipeline, &(const char *){NULL},
                                                      request->arena, err)) < 0) ||
        budgets_check(core, terms.pipeline, &terms.ceilings, &request->cause, err) < 0)
        return -1;
    bool has_new_terms = resume->max_nanousd.known || resume->pipeline;
    if (has_new_terms && run_is_running(run))
        return refuse_for(request, REFUSAL_OTHER, (struct cause){CAUSE_RUNNING},
                          error_set(err, "run %s is running", run->id));
    bool needs_resuming = !run->lifecycle.stopped && !run->lifecycle.stopping &&
                          (has_new_terms || run->lifecycle.holds_back_after_turn);
    bool keeps_worker = !run->lifecycle.stopped && workers_has(core, run->worker);
    bool only_notifies = run_is_closed(run) || (resume->only_offer && run->lifecycle.stopped);
    enum variable_need need = only_notifies ? NEED_TO_NOTIFY : NEED_TO_RUN;
    if (!keeps_worker && run_workers_check_variables(request, terms.pipeline, need, err) < 0)
        return -1;
    if (resume->only_offer || !(run_can_resume(run) || needs_resuming)) {
        run_workers_offer(core, request, resume->worker, need);
        return 0;
    }
    runs_resume(core, run,
                (struct record_run_resumed){keeps_worker ? run->worker : resume->worker,
                                            resume->rerun, has_new_terms ? &terms.ceilings : NULL,
                                            resume->pipeline ? terms.pipeline : NULL});
    return 0;
}

int on_interrupt(struct core *core, struct request *request, struct error *err)
{
    struct run *run = request->run;
    if (runs_check_not_ended(request, RUN_PAUSED, err) < 0)
        return -1;
    run_workers_offer(core, request, request->msg->interrupt.worker, NEED_TO_NOTIFY);
    if (!run_is_conversation(run) ||
        (!conversations_interrupt(core, run) && run_status(run) == RUN_SLEEPING))
        run_pause(core, run, PAUSE_INTERRUPTED);
    return 0;
}

int on_cancel(struct core *core, struct request *request, struct error *err)
{
    struct run *run = request->run;
    if (runs_check_not_ended(request, RUN_CANCELLED, err) < 0)
        return -1;
    run_workers_offer(core, request, request->msg->cancel.worker, NEED_TO_NOTIFY);
    run_end(core, run, RUN_CANCELLED, NULL);
    return 0;
}

int on_recall(UNUSED struct core *core, struct request *request, UNUSED struct error *err)
{
    const struct run *run = request->run;
    request->answer = (struct msg){
        .type = MSG_DEFINITION,
        .definition = {run->pipeline, run_is_on_fleet(run), run->submission->workspace}};
    return 0;
}

int on_stop(struct core *core, UNUSED struct request *request, UNUSED struct error *err)
{
    flow_stop_all(core);
    return 0;
}
