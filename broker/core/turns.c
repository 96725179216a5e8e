#include "broker/core/turns.h"

#include <inttypes.h>

#include "broker/core/actions.h"
#include "broker/core/admission.h"
#include "broker/core/alarms.h"
#include "broker/core/approvals.h"
#include "broker/core/budgets.h"
#include "broker/core/calls.h"
#include "broker/core/forks.h"
#include "broker/core/placement.h"
#include "common/pipeline/pipeline.h"

void turns_finish(struct core *core, struct turn *turn, int64_t report,
                  struct record_turn_finished end)
{
    struct activation *activation = turn->activation;
    admission_withdraw(core, activation);
    calls_give_up(core, turn->lease, "its turn ended first");
    /* A turn that fails the run is taken up again by `resume`, with the actions that it has left.
     */
    if (end.finish == FINISH_DONE || activation_outlives_failure(activation)) {
        approvals_void(core, activation->run, activation);
        actions_abandon(core, turn);
    }
    end.began_tool = end.finish != FINISH_DONE && turn->began_tool;
    core_emit_on(core, turn->lease, report,
                 (struct record){.type = RECORD_TURN_FINISHED, .turn_finished = end});
    placement_vacate(core, activation);
}

static enum flow_state fail(struct survey *survey, const struct activation *activation,
                            const char *cause)
{
    return survey_note(survey, PAUSE_NONE, activation->agent->name, cause);
}

static enum flow_state block(struct survey *survey, const struct activation *activation,
                             enum pause_reason reason, const char *cause)
{
    return survey_note(survey, reason, activation->agent->name, cause);
}

/* FLOW_DONE if the participant goes on without that turn. */
static enum flow_state give_up_on_actors(struct survey *survey, struct activation *activation)
{
    struct error cause;
    error_set(&cause, "its actor died %d times in a row; the last %s", DEATHS_MAX,
              activation->last_death);
    struct turn *turn = activation_open_turn(activation);
    if (turn)
        turns_finish(survey->core, turn, 0,
                     (struct record_turn_finished){FINISH_ERROR, "", cause.text});
    else if (run_is_conversation(survey->run))
        core_emit_for(
            survey->core, activation,
            (struct record){.type = RECORD_TURN_HALTED, .turn_halted = {FINISH_ERROR, cause.text}});
    return activation->goal ? fail(survey, activation, cause.text) : FLOW_DONE;
}

static enum flow_state find_actor(struct survey *survey, struct activation *activation)
{
    struct core *core = survey->core;
    if (!survey->may_start)
        placement_vacate(core, activation);
    if (!survey->may_start || activation->queued || activation->actor)
        return FLOW_BUSY;
    if (admission_obstacle(activation))
        return FLOW_IN_LINE;
    if (activation->deaths >= DEATHS_MAX)
        return give_up_on_actors(survey, activation);
    if (!activation_open_turn(activation) && !run_is_conversation(survey->run)) {
        struct purses purses = budgets_of(core, survey->run);
        const struct purse *spent = purses_too_small(&purses, 0);
        struct error why;
        if (spent) {
            budgets_refuse(core, activation, spent, 0, &why);
            return block(survey, activation, PAUSE_BUDGET, why.text);
        }
    }
    placement_request(core, activation);
    return FLOW_BUSY;
}

/* A conversation goes on without a turn that its budget stops, unless that would lose a wakeup or a
 * job that nobody was there to see. */
static bool pauses_run(const struct activation *activation)
{
    enum prompt_source source = activation->goal->source;
    return !run_is_conversation(activation->run) ||
           (activation->halt->finish == FINISH_BUDGET && !activation->turn->steps &&
            (source == PROMPT_WAKEUP || source == PROMPT_JOB));
}

/* For an activation with a goal. FLOW_DONE once it has none. */
static enum flow_state pursue(struct survey *survey, struct activation *activation)
{
    const struct record_turn_halted *halt = activation->halt;
    if (activation->failure)
        return fail(survey, activation, activation->failure);
    if (activation_held_lease(activation)) {
        if (halt)
            placement_halt(survey->core, activation);
        return placement_keeps_waiting(survey->core, activation) ? FLOW_AWAITS_PERSON : FLOW_BUSY;
    }
    /* Such a request was for a child that has gone. */
    if (activation->agent->claude_code)
        approvals_void(survey->core, survey->run, activation);
    if (halt && pauses_run(activation))
        return block(survey, activation, PAUSE_BUDGET, halt->error);
    if (halt) {
        turns_finish(survey->core, activation->turn, 0,
                     (struct record_turn_finished){halt->finish, "", halt->error});
        return FLOW_DONE;
    }
    if (activation_is_in_doubt(activation))
        return block(survey, activation, PAUSE_OUTCOME_UNKNOWN,
                     activation->agent->external ? "it was started and not seen to end with a "
                                                   "usable reply, so it may have had effects"
                                                 : "its command was stopped, or succeeded with no "
                                                   "usable reply, so it may have had effects");
    return activation->pending ? FLOW_AWAITS_PERSON : find_actor(survey, activation);
}

/* What will start further turns, for a participant that is in no trouble itself. */
static enum flow_state awaited_by(const struct activation *activation)
{
    const struct alarms *alarms = &activation->alarms;
    return (alarms->jobs_running ? FLOW_AWAITS_JOB : 0) |
           (alarms->wakeup || alarms->jobs_unannounced ? FLOW_AWAITS_WAKEUP : 0) |
           (alarms->beat_ms ? FLOW_REPEATS : 0);
}

/* FLOW_DONE once nothing more will start a turn by itself. */
static enum flow_state take_turns(struct survey *survey, struct activation *activation)
{
    do {
        enum flow_state state = activation->goal ? pursue(survey, activation) : FLOW_DONE;
        if (state & (FLOW_FAILED | FLOW_BLOCKED))
            return state;
        if (state != FLOW_DONE || activation->pending)
            return (state ? state : FLOW_AWAITS_PERSON) |
                   (awaited_by(activation) & FLOW_AWAITS_JOB);
        alarms_set_beat(survey->core, activation);
        if (!activation_has_alarms(activation))
            return FLOW_DONE;
        if (activation_is_out_of_turns(activation) && alarms_would_ring(activation)) {
            g_autofree char *cause =
                g_strdup_printf("it had more to do after %" PRId64 " turns; raise max_turns",
                                activation->agent->max_turns);
            return fail(survey, activation, cause);
        }
    } while (survey->may_start && !survey->run->held_back && alarms_ring(survey->core, activation));
    return awaited_by(activation);
}

void turns_yield(struct core *core, const struct activation *activation, enum output_kind kind)
{
    const struct utterance *reply = activation->reply;
    if (!activation->yielded)
        core_emit_on(
            core, activation->turn->lease, 0,
            (struct record){.type = kind == OUTPUT_FINAL ? RECORD_OUTPUT : RECORD_INTERMEDIATE,
                            .output = {reply->text, reply->turn->depth}});
}

struct activation *turns_activation(struct run *run, const char *key, const char *agent,
                                    const struct utterance *conversation)
{
    struct activation *activation = g_hash_table_lookup(run->activations, key);
    if (!activation)
        activation = run_activation(run, key, pipeline_agent(run->pipeline, agent));
    /* Its first turn's record says the same. */
    if (!activation->input)
        activation->input = activation->goal = conversation;
    return activation;
}

enum flow_state turns_advance(struct survey *survey, struct activation *activation)
{
    struct run *run = survey->run;
    if (survey->fork)
        forks_keep_turns(survey, activation);
    enum flow_state state = take_turns(survey, activation);
    if (state != FLOW_DONE)
        return state;
    if (run_is_conversation(run))
        return FLOW_IDLE;
    if (!activation->reply)
        return fail(survey, activation, "it has no reply to pass on");
    if (activation->needs_review) {
        if (!activation->pending && !survey->is_ending)
            approvals_request(survey->core, activation->turn->lease, 0,
                              (struct record_approval_requested){.kind = APPROVAL_REPLY,
                                                                 .text = activation->reply->text});
        return FLOW_AWAITS_PERSON;
    }
    placement_unpark(survey->core, activation);
    return FLOW_DONE;
}
