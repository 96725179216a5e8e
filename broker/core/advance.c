#include "broker/core/advance.h"

#include "broker/core/flow.h"
#include "broker/core/placement.h"
#include "common/pipeline.h"

#define DEATHS_MAX 3

struct survey {
    struct core *core;
    struct run *run;
    bool may_start; /* false while the run is stopping */
    struct error trouble;
};

static void yield(struct core *core, const struct activation *activation, enum output_kind kind)
{
    const struct utterance *output = activation->output;
    core_emit_on(core, activation->turn->lease, 0,
                 (struct record){.type = kind == OUTPUT_FINAL ? RECORD_OUTPUT : RECORD_INTERMEDIATE,
                                 .output = {output->text, output->depth}});
}

static enum flow_state give_up_on_actors(struct survey *survey, struct activation *activation)
{
    struct error cause;
    error_set(&cause, "its actor died %d times in a row; the last %s", DEATHS_MAX,
              activation->last_death);
    const struct turn *turn = activation_open_turn(activation);
    if (turn)
        core_emit_on(survey->core, turn->lease, 0,
                     (struct record){.type = RECORD_TURN_FINISHED,
                                     .turn_finished = {FINISH_ERROR, "", cause.text}});
    error_set(&survey->trouble, "%s: %s", activation->agent->name, cause.text);
    return FLOW_FAILED;
}

static enum flow_state visit(void *context, const char *key, const struct step *step,
                             const struct utterance **conversation)
{
    struct survey *survey = context;
    struct run *run = survey->run;
    const struct agent *agent = pipeline_agent(run->pipeline, step->agent);
    struct activation *activation = run_activation(run, key, agent);
    if (activation->output) {
        if (step->yields && !activation->yielded)
            yield(survey->core, activation, step->yields);
        *conversation = activation->output;
        return FLOW_DONE;
    }
    if (activation->failure) {
        error_set(&survey->trouble, "%s: %s", agent->name, activation->failure);
        return FLOW_FAILED;
    }
    if (activation_held_lease(activation))
        return FLOW_BUSY;
    if (activation_is_in_doubt(activation)) {
        error_set(
            &survey->trouble,
            "%s: its command was started and did not end by itself, so it may have had effects",
            agent->name);
        return FLOW_BLOCKED;
    }
    if (!survey->may_start)
        return FLOW_BUSY;
    if (activation->deaths >= DEATHS_MAX)
        return give_up_on_actors(survey, activation);
    placement_request(survey->core, activation, *conversation);
    return FLOW_BUSY;
}

static void emit_stopped(struct core *core, struct run *run, struct record_run_stopping how,
                         const char *error)
{
    placement_withdraw(core, run);
    if (how.status == RUN_PAUSED)
        core_emit(core, run,
                  (struct record){.type = RECORD_RUN_PAUSED, .run_paused = {how.reason, error}});
    else
        core_emit(core, run,
                  (struct record){.type = RECORD_RUN_FINISHED,
                                  .run_finished = {how.status, error, tally_cost(&run->tally),
                                                   run->tally.unconfirmed_nanousd}});
}

/* `stopping` is how the run has been asked to stop, or NULL. */
static void advance(struct core *core, struct run *run, const struct record_run_stopping *stopping)
{
    struct survey survey = {.core = core, .run = run, .may_start = !stopping};
    enum flow_state state =
        flow_walk(run->pipeline->flow, run->task, &(struct flow_visitor){visit, &survey});
    if (stopping)
        placement_withdraw(core, run);
    if (run->held_leases)
        return;
    /* Work that ended as a pause was asked for has ended all the same. */
    if (state == FLOW_DONE)
        emit_stopped(core, run, (struct record_run_stopping){RUN_DONE}, NULL);
    else if (stopping && (state != FLOW_FAILED || stopping->status == RUN_CANCELLED))
        emit_stopped(core, run, *stopping, state == FLOW_BLOCKED ? survey.trouble.text : NULL);
    else if (state == FLOW_FAILED)
        emit_stopped(core, run, (struct record_run_stopping){RUN_FAILED}, survey.trouble.text);
    else if (state == FLOW_BLOCKED)
        emit_stopped(core, run, (struct record_run_stopping){RUN_PAUSED, PAUSE_OUTCOME_UNKNOWN},
                     survey.trouble.text);
}

void run_advance(struct core *core, struct run *run)
{
    if (!run->stopped)
        advance(core, run, run->stopping);
}

static void stop(struct core *core, struct run *run, struct record_run_stopping how)
{
    if (run->held_leases)
        core_emit(core, run, (struct record){.type = RECORD_RUN_STOPPING, .run_stopping = how});
    advance(core, run, &how);
}

void run_pause(struct core *core, struct run *run, enum pause_reason reason)
{
    if (run->stopped || run->stopping)
        run_advance(core, run);
    else
        stop(core, run, (struct record_run_stopping){RUN_PAUSED, reason});
}

void run_cancel(struct core *core, struct run *run)
{
    if (run->stopped != RUN_CANCELLED && !(run->stopping && run->stopping->status == RUN_CANCELLED))
        stop(core, run, (struct record_run_stopping){RUN_CANCELLED});
}
