#include "broker/core/flow/turns.h"

#include <inttypes.h>

#include "broker/core/flow/action_results.h"
#include "broker/core/flow/approval_requests.h"
#include "broker/core/flow/children.h"
#include "broker/core/flow/forks.h"
#include "broker/core/flow/timers.h"
#include "broker/core/ledger/admission.h"
#include "broker/core/ledger/budgets.h"
#include "broker/core/ledger/calls.h"
#include "broker/core/scheduler/actor_pool.h"
#include "broker/core/scheduler/leases.h"
#include "broker/core/state/scope.h"
#include "common/base/each.h"
#include "common/pipeline/kinds.h"
#include "common/pipeline/pipeline.h"

void turns_halt(struct core *core, struct activation *activation)
{
    leases_halt(core, activation);
    admission_send_actor_away(core, activation);
}

void turns_finish(struct core *core, struct turn *turn, int64_t report,
                  struct record_turn_finished end)
{
    struct activation *activation = turn->activation;
    admission_withdraw(core, activation);
    calls_give_up(core, turn->lease, "its turn ended first");
    approvals_void_server_question(core, turn);
    /* A turn that fails the run keeps its requests and actions, for `resume` to take up. */
    if (end.finish == FINISH_DONE || activation_outlives_failure(activation) ||
        activation->is_closed) {
        approvals_void(core, activation->run, activation);
        actions_abandon(core, turn);
    }
    end.began_tool = end.finish != FINISH_DONE && turn->began_tool;
    core_emit_on(core, turn->lease, report,
                 (struct record){.type = RECORD_TURN_FINISHED, .turn_finished = end});
    leases_vacate(core, activation);
}

static enum flow_state fail(struct walk_context *context, const struct activation *activation,
                            const char *cause)
{
    return walk_note_trouble(context, PAUSE_NONE, activation->agent->name, cause, NULL);
}

static enum flow_state block(struct walk_context *context, const struct activation *activation,
                             enum pause_reason reason, const char *why, const struct cause *cause)
{
    return walk_note_trouble(context, reason, activation->agent->name, why, cause);
}

/* Fails the turn. Returns FLOW_DONE if the participant outlives that. */
static enum flow_state give_up_on_actors(struct walk_context *context,
                                         struct activation *activation)
{
    struct error cause;
    error_set(&cause, "its actor died %d times in a row; the last %s", DEATHS_MAX,
              activation->trouble.last_death);
    struct turn *turn = activation_open_turn(activation);
    if (turn)
        turns_finish(context->core, turn, 0,
                     (struct record_turn_finished){FINISH_ERROR, "", cause.text});
    else if (activation_is_speaker(activation))
        core_emit_for(
            context->core, activation,
            (struct record){.type = RECORD_TURN_HALTED, .turn_halted = {FINISH_ERROR, cause.text}});
    return activation->messages.prompt ? fail(context, activation, cause.text) : FLOW_DONE;
}

static enum flow_state find_actor(struct walk_context *context, struct activation *activation)
{
    struct core *core = context->core;
    if (!context->may_start)
        leases_vacate(core, activation);
    if (!context->may_start || activation_is_scheduled(activation))
        return FLOW_BUSY;
    if (admission_obstacle(activation))
        return FLOW_AWAITS_ADMISSION;
    if (activation->trouble.deaths >= DEATHS_MAX)
        return give_up_on_actors(context, activation);
    if (!activation_open_turn(activation) && !activation_is_speaker(activation)) {
        struct budget_views views = budgets_of(core, context->run);
        const struct budget_view *spent = budget_views_too_small(&views, 0);
        struct error why;
        if (spent) {
            struct cause cause = budgets_refuse(core, activation, spent, NULL, &why);
            return block(context, activation, PAUSE_BUDGET, why.text, &cause);
        }
    }
    struct error fault;
    if (scope_check(activation, &fault) < 0)
        return fail(context, activation, fault.text);
    /* A turn whose model call is ready to be granted has done its waiting already. */
    leases_request(core, activation, activation->live.call_request != NULL);
    return FLOW_BUSY;
}

/* Whether a halted turn pauses its run. A conversation just ends that turn, unless it answers a
 * wakeup or a job and has not begun, as that prompt would then be lost with nobody there to see. */
static bool pauses_run(const struct activation *activation)
{
    enum prompt_source source = activation->messages.prompt->source;
    return !activation_is_speaker(activation) || activation->trouble.halt->reason ||
           (activation->trouble.halt->finish == FINISH_BUDGET && !activation->turn->steps &&
            (source == PROMPT_WAKEUP || source == PROMPT_JOB));
}

/* What the activation itself does about its prompt, apart from its delegates. */
static enum flow_state take_turn(struct walk_context *context, struct activation *activation)
{
    const struct record_turn_halted *halt = activation->trouble.halt;
    if (activation->trouble.failure)
        return walk_note_trouble(context, PAUSE_NONE, activation->agent->name,
                                 activation->trouble.failure, activation->trouble.failure_cause);
    if (activation_held_lease(activation)) {
        if (halt || admission_has_sent_actor_away(activation))
            turns_halt(context->core, activation);
        return leases_track_approval_wait(context->core, activation) ? FLOW_AWAITS_PERSON
                                                                     : FLOW_BUSY;
    }
    /* Its requests were made by a process that has ended, so no answer could be used. */
    if (kind_of(activation->agent)->runs_own_tools)
        approvals_void(context->core, context->run, activation);
    approvals_void_server_question(context->core, activation->turn);
    if (halt && pauses_run(activation))
        return block(context, activation, halt->reason ? halt->reason : PAUSE_BUDGET, halt->error,
                     halt->cause);
    /* The turn handed over just as it was halted, so it is the receiver that must not begin. */
    if (halt && !activation_open_turn(activation)) {
        core_emit_for(context->core, activation,
                      (struct record){.type = RECORD_TURN_HALTED, .turn_halted = *halt});
        return FLOW_DONE;
    }
    if (halt) {
        turns_finish(
            context->core, activation->turn, 0,
            (struct record_turn_finished){halt->finish, "", halt->error, .cause = halt->cause});
        return FLOW_DONE;
    }
    if (activation_has_unknown_outcome(activation))
        return block(context, activation, PAUSE_OUTCOME_UNKNOWN,
                     kind_of(activation->agent)->is_self_hosted
                         ? "it was started and not seen to end with a "
                           "usable reply, so it may have had effects"
                         : "its command was stopped, or succeeded with no "
                           "usable reply, so it may have had effects",
                     NULL);
    if (activation->pending_approvals)
        return FLOW_AWAITS_PERSON;
    const struct turn *turn = activation_open_turn(activation);
    const struct action_state *next = turn ? turn_next_state(turn) : NULL;
    return next && next->child ? FLOW_IDLE : find_actor(context, activation);
}

/* For an activation with a prompt to answer. Returns FLOW_DONE once it has none. */
static enum flow_state answer_prompt(struct walk_context *context, struct activation *activation)
{
    if (kind_of(activation->agent)->has_flow)
        return children_advance_pipeline(context, activation);
    enum flow_state delegates = children_advance_delegates(context, activation);
    enum flow_state own = take_turn(context, activation);
    /* A turn that has ended has closed its delegates. */
    return own == FLOW_DONE ? own : own | delegates;
}

/* What will start further turns, for a participant that is in no trouble itself. */
static enum flow_state awaited_by(const struct activation *activation)
{
    const struct activation_timers *timers = &activation->timers;
    const struct job_counts *jobs = &activation->jobs;
    return (jobs->running ? FLOW_AWAITS_JOB : 0) |
           (timers->wakeup || jobs->unannounced ? FLOW_AWAITS_WAKEUP : 0) |
           (timers->interval_due_ms ? FLOW_REPEATS : 0);
}

/* FLOW_DONE once nothing more will start a turn by itself. */
static enum flow_state take_turns(struct walk_context *context, struct activation *activation)
{
    do {
        enum flow_state state =
            activation->messages.prompt ? answer_prompt(context, activation) : FLOW_DONE;
        if (state & (FLOW_FAILED | FLOW_BLOCKED))
            return state;
        if (state != FLOW_DONE || activation->pending_approvals)
            return (state ? state : FLOW_AWAITS_PERSON) |
                   (awaited_by(activation) & FLOW_AWAITS_JOB);
        timers_set_interval(context->core, activation);
        if (!activation_may_wake(activation))
            return FLOW_DONE;
        if (activation_is_out_of_turns(activation) && timers_would_fire(activation)) {
            g_autofree char *cause =
                g_strdup_printf("it had more to do after %" PRId64 " turns; raise max_turns",
                                activation_max_turns(activation));
            return fail(context, activation, cause);
        }
    } while (context->may_start && !context->run->lifecycle.held_back &&
             timers_fire(context->core, activation));
    return awaited_by(activation);
}

void turns_yield(struct core *core, const struct activation *activation, enum output_kind kind)
{
    const struct message *reply = activation->messages.reply;
    if (!activation->yielded)
        core_emit_on(
            core, activation->turn->lease, 0,
            (struct record){.type = kind == OUTPUT_FINAL ? RECORD_OUTPUT : RECORD_INTERMEDIATE,
                            .output = {reply->text, reply->turn->depth}});
}

struct activation *turns_activation(struct run *run, const char *path, const char *agent,
                                    const struct message *conversation)
{
    struct activation *activation = g_hash_table_lookup(run->flow.activations, path);
    if (!activation)
        activation = run_activation(run, path, pipeline_agent(run->pipeline, agent));
    /* This needs no record: the first turn's record sets the same on replay. */
    if (!activation->messages.input)
        activation->messages.input = activation->messages.prompt = conversation;
    return activation;
}

enum flow_state turns_advance(struct walk_context *context, struct activation *activation)
{
    if (context->fork)
        forks_keep_turns(context, activation);
    enum flow_state state = take_turns(context, activation);
    if (state != FLOW_DONE)
        return state;
    if (activation_is_speaker(activation))
        return FLOW_IDLE;
    if (!activation->messages.reply)
        return fail(context, activation, "it has no reply to pass on");
    if (activation->needs_review) {
        if (!activation->pending_approvals && !context->is_ending)
            approvals_request(
                context->core, activation->turn->lease, 0,
                (struct record_approval_requested){.kind = APPROVAL_REPLY,
                                                   .text = activation->messages.reply->text});
        return FLOW_AWAITS_PERSON;
    }
    actor_pool_unpark(context->core, activation);
    return FLOW_DONE;
}

enum flow_state turns_end_closed(struct core *core, struct run *run)
{
    GPtrArray *closing = run->flow.closing;
    guint kept = 0;
    /* Ending a turn can close further activations, which are added to the list. */
    for (guint i = 0; i < closing->len; i++) {
        struct activation *activation = closing->pdata[i];
        approvals_void(core, run, activation);
        if (activation_held_lease(activation)) {
            turns_halt(core, activation);
            closing->pdata[kept++] = activation;
            continue;
        }
        if (activation_open_turn(activation))
            turns_finish(core, activation->turn, 0,
                         (struct record_turn_finished){FINISH_INTERRUPTED, ""});
        leases_vacate(core, activation);
        actor_pool_unpark(core, activation);
    }
    g_ptr_array_set_size(closing, (int)kept);
    return kept ? FLOW_BUSY : FLOW_DONE;
}
