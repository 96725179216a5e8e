/* apply.c - the table of what each type of record does, and the records about a run as a whole. */
#include "broker/core/state/change.h"

#include "broker/core/state/replay_state.h"
#include "common/base/each.h"
#include "common/pipeline/pipeline.h"

static const struct record_run_started *keep_submission(struct run *run,
                                                        struct record_run_started started)
{
    const struct pipeline *pipeline = started.pipeline;
    run->live.shared_pipeline = pipeline_cache_hold(run->live.pipelines, pipeline);
    started.pipeline = NULL;
    struct record_run_started *kept = COPY(run->arena, record_run_started, &started);
    kept->pipeline = run->live.shared_pipeline ? pipeline : COPY(run->arena, pipeline, pipeline);
    return kept;
}

static bool apply_run_started(const struct change *change)
{
    struct run *run = change->run;
    run->submission = keep_submission(run, change->record->run_started);
    run->pipeline = run->submission->pipeline;
    run->number = change->record->seq;
    run->started_ms = change->record->time;
    run->worker = run->submission->worker;
    run->conversation.title = run->submission->task;
    if (run->submission->ceilings)
        run->account.ceilings = *run->submission->ceilings;
    if (run->submission->replay)
        run->replay = replay_state_create(run->submission->replay);
    struct message *task = change_add_message(change, NULL, run->submission->task);
    task->depth = !run_is_conversation(run);
    task->attachments = run->submission->attachments;
    task->inputs = run->submission->inputs;
    run->conversation.task = task;
    return true;
}

static bool apply_budget_event(const struct change *change)
{
    struct run *run = change->run;
    if (!change->record->budget_warning.budget)
        *(change->record->type == RECORD_BUDGET_WARNING ? &run->account.warned
                                                        : &run->account.exceeded) = true;
    return true;
}

static bool apply_budget_joined(const struct change *change)
{
    change->run->account.ceilings.batch =
        arena_text(change->run->arena, change->record->budget_joined.budget);
    return true;
}

static bool apply_worker_changed(const struct change *change)
{
    change->run->worker = arena_text(change->run->arena, change->record->worker_changed.worker);
    return true;
}

static bool apply_run_failing(const struct change *change)
{
    change->run->lifecycle.failure =
        arena_text(change->run->arena, change->record->run_failing.error);
    change->run->lifecycle.cause =
        COPY(change->run->arena, cause, change->record->run_failing.cause);
    return true;
}

static bool apply_run_stopping(const struct change *change)
{
    struct run *run = change->run;
    run->lifecycle.stopping = COPY(run->arena, record_run_stopping, &change->record->run_stopping);
    return true;
}

static bool set_stopped(struct run *run, enum run_status status, enum pause_reason reason,
                        const char *error, const struct cause *cause)
{
    run->lifecycle.stopped = status;
    run->lifecycle.reason = reason;
    run->lifecycle.error = arena_text(run->arena, error);
    run->lifecycle.cause = COPY(run->arena, cause, cause);
    run->lifecycle.stopping = NULL;
    run->lifecycle.failure = NULL;
    return true;
}

static bool apply_run_paused(const struct change *change)
{
    const struct record_run_paused *pause = &change->record->run_paused;
    return set_stopped(change->run, RUN_PAUSED, pause->reason, pause->error, pause->cause);
}

static bool apply_run_finished(const struct change *change)
{
    const struct record_run_finished *end = &change->record->run_finished;
    return set_stopped(change->run, end->status, PAUSE_NONE, end->error, end->cause);
}

static bool is_same_amount(struct maybe_int a, struct maybe_int b)
{
    return a.known == b.known && a.value == b.value;
}

void run_take_edit(struct run *run, const struct record *record)
{
    static const struct pipeline_budget none = {0};
    const struct pipeline_budget *old = run->pipeline->budget ? run->pipeline->budget : &none;
    run->pipeline = COPY(run->arena, pipeline, record->run_resumed.pipeline);
    run->edited_at = record->run_seq;
    run->checkpoints.edit_seq = record->seq;
    ((struct message *)run->conversation.task)->inputs =
        arena_text(run->arena, record->run_resumed.inputs);
    const struct pipeline_budget *new = run->pipeline->budget ? run->pipeline->budget : &none;
    /* The ceiling that was set last holds, whether that was in the file or on a command line. */
    if (new->max_nanousd.known && !is_same_amount(old->max_nanousd, new->max_nanousd))
        run->account.ceilings.max_nanousd = (struct maybe_int){0};
    run->account.warned &= is_same_amount(old->warn_nanousd, new->warn_nanousd);
}

/* One that the edit has removed has no work left, and keeps its old definition. */
static const struct agent *as_edited(const struct run *run, const struct agent *agent)
{
    const struct agent *edited = pipeline_agent(run->pipeline, agent->name);
    return edited ? edited : agent;
}

/* A model that sees its invalid replies tends to repeat them. But one that has called a tool must
 * remember that, or it would call the tool again. */
static bool may_start_clean(const struct activation *activation)
{
    const struct cause *cause = activation->trouble.failure_cause;
    if (!activation->trouble.failure || !cause || cause->kind != CAUSE_INVALID_REPLY ||
        activation_has_unknown_outcome(activation))
        return false;
    EACH_IN (const struct entry, entry, activation->turn->entries)
        if (entry->role == ROLE_TOOL)
            return false;
    return true;
}

/* Lets an activation try again after a resume, as the pipeline now defines it. */
static void refresh(struct activation *activation, const struct record_run_resumed *resumed)
{
    if (resumed->clean && may_start_clean(activation))
        activation->turn->is_discarded = true;
    int64_t every_ms = activation->step_agent->every_ms;
    activation->agent = as_edited(activation->run, activation->agent);
    activation->step_agent = as_edited(activation->run, activation->step_agent);
    activation->trouble.failure = NULL;
    activation->trouble.deaths = 0;
    activation->unattended_turns = 0;
    if (activation->step_agent->every_ms != every_ms)
        activation->timers.interval_due_ms = 0;
    const struct record_turn_halted *halt = activation->trouble.halt;
    if (halt && (halt->finish == FINISH_BUDGET || halt->reason))
        activation->trouble.halt = NULL;
    if (!activation->turn)
        return;
    /* A reload may have changed the models. */
    activation->turn->attempts = (struct attempts){0};
    if (activation_has_unknown_outcome(activation) && resumed->rerun)
        activation->turn->progress.open_intent = 0;
}

static bool apply_run_resumed(const struct change *change)
{
    struct run *run = change->run;
    const struct record_run_resumed *resumed = &change->record->run_resumed;
    struct maybe_int ceiling = run_ceiling(run);
    if (resumed->pipeline && run_check_edit(run, resumed->pipeline, &(struct error){0}) < 0)
        return false;
    if (resumed->pipeline)
        run_take_edit(run, change->record);
    if (resumed->ceilings)
        run->account.ceilings = *COPY(run->arena, ceilings, resumed->ceilings);
    run->account.exceeded &= is_same_amount(ceiling, run_ceiling(run));
    run->worker = arena_text(run->arena, resumed->worker);
    run->lifecycle.held_back = run->lifecycle.holds_back_after_turn = false;
    if (run->conversation.last_outcome.finish == FINISH_BUDGET)
        run->conversation.last_outcome = (struct outcome_of_turn){0};
    EACH_VALUE (struct activation, activation, run->flow.activations)
        if (activation->lease_kind == LEASE_TURN)
            refresh(activation, resumed);
    return set_stopped(run, RUN_NONE, PAUSE_NONE, NULL, NULL);
}

enum subject { OF_RUN, OF_ACTIVATION, OF_LEASE };

static const struct rule {
    applier *apply;
    enum subject subject;
} rules[RECORD_TYPE_COUNT] = {
    [RECORD_RUN_STARTED] = {apply_run_started, OF_RUN},
    [RECORD_BUDGET_WARNING] = {apply_budget_event, OF_RUN},
    [RECORD_BUDGET_EXCEEDED] = {apply_budget_event, OF_RUN},
    [RECORD_BUDGET_JOINED] = {apply_budget_joined, OF_RUN},
    [RECORD_APPROVAL_ANSWERED] = {apply_approval_answered, OF_RUN},
    [RECORD_APPROVAL_VOIDED] = {apply_approval_voided, OF_RUN},
    [RECORD_ROUND_STARTED] = {apply_round_started, OF_RUN},
    [RECORD_REPEAT_ENDED] = {apply_repeat_ended, OF_RUN},
    [RECORD_ROUTE_TAKEN] = {apply_route_taken, OF_RUN},
    [RECORD_ITEM_STARTED] = {apply_item_started, OF_RUN},
    [RECORD_JOINED] = {apply_joined, OF_RUN},
    [RECORD_ISOLATED_STARTED] = {apply_isolated_started, OF_RUN},
    [RECORD_CHANGES_SAVED] = {apply_changes_saved, OF_RUN},
    [RECORD_ISOLATED_FINISHED] = {apply_isolated_finished, OF_RUN},
    [RECORD_PATCH_CHOSEN] = {apply_patch_chosen, OF_RUN},
    [RECORD_WORKER_CHANGED] = {apply_worker_changed, OF_RUN},
    [RECORD_RUN_FAILING] = {apply_run_failing, OF_RUN},
    [RECORD_RUN_STOPPING] = {apply_run_stopping, OF_RUN},
    [RECORD_RUN_PAUSED] = {apply_run_paused, OF_RUN},
    [RECORD_RUN_RESUMED] = {apply_run_resumed, OF_RUN},
    [RECORD_RUN_FINISHED] = {apply_run_finished, OF_RUN},
    [RECORD_PROMPT] = {apply_prompt, OF_ACTIVATION},
    [RECORD_TURN_STARTED] = {apply_turn_started, OF_ACTIVATION},
    [RECORD_DELEGATED] = {apply_delegated, OF_ACTIVATION},
    [RECORD_PIPELINE_STARTED] = {apply_pipeline_started, OF_ACTIVATION},
    [RECORD_TURN_KEPT] = {apply_turn_kept, OF_ACTIVATION},
    [RECORD_TURN_HALTED] = {apply_turn_halted, OF_ACTIVATION},
    [RECORD_WAKEUP_SCHEDULED] = {apply_wakeup_scheduled, OF_ACTIVATION},
    [RECORD_JOB_FINISHED] = {apply_job_finished, OF_ACTIVATION},
    [RECORD_BACKGROUND_LEASED] = {apply_background_leased, OF_ACTIVATION},
    [RECORD_NOTIFIED] = {apply_notified, OF_ACTIVATION},
    [RECORD_CHECKPOINT] = {apply_checkpoint, OF_ACTIVATION},
    [RECORD_CLEARED] = {apply_cleared, OF_ACTIVATION},
    [RECORD_ACTOR_DIED] = {apply_actor_died, OF_ACTIVATION},
    [RECORD_TURN_RESUMED] = {apply_turn_resumed, OF_LEASE},
    [RECORD_STEP_STARTED] = {apply_step_started, OF_LEASE},
    [RECORD_CALL_RESERVED] = {apply_call_reserved, OF_LEASE},
    [RECORD_MODEL_CALL] = {apply_model_call, OF_LEASE},
    [RECORD_DECISION] = {apply_decision, OF_LEASE},
    [RECORD_APPROVAL_REQUESTED] = {apply_approval_requested, OF_LEASE},
    [RECORD_TOOL_STARTED] = {apply_tool_started, OF_LEASE},
    [RECORD_TOOL_FINISHED] = {apply_tool_finished, OF_LEASE},
    [RECORD_LOOP_WARNING] = {apply_note, OF_LEASE},
    [RECORD_CORRECTION] = {apply_note, OF_LEASE},
    [RECORD_CONTEXT_TRIMMED] = {apply_context_trimmed, OF_LEASE},
    [RECORD_RESULTS_SHORTENED] = {apply_results_shortened, OF_LEASE},
    [RECORD_COMMAND_STARTED] = {apply_command_started, OF_LEASE},
    [RECORD_BRIEFING] = {apply_briefing, OF_LEASE},
    [RECORD_SESSION_STARTED] = {apply_session_started, OF_LEASE},
    [RECORD_TURN_FINISHED] = {apply_turn_finished, OF_LEASE},
    [RECORD_OUTPUT] = {apply_output, OF_LEASE},
    [RECORD_INTERMEDIATE] = {apply_output, OF_LEASE},
    [RECORD_JOB_STARTED] = {apply_job_started, OF_LEASE},
    [RECORD_JOB_NOTED] = {apply_job_noted, OF_LEASE},
    [RECORD_LEASE_ENDED] = {apply_lease_ended, OF_LEASE},
};

static struct activation *named_activation(struct run *run, const struct record *record)
{
    if (!record->activation || !run->pipeline)
        return NULL;
    struct activation *known = g_hash_table_lookup(run->flow.activations, record->activation);
    const struct agent *agent = known ? known->agent : pipeline_agent(run->pipeline, record->agent);
    return agent ? run_activation(run, record->activation, agent) : NULL;
}

int run_apply(struct run *run, const struct record *record, struct error *err)
{
    const struct rule *rule = &rules[record->type];
    struct change change = {run, record, named_activation(run, record),
                            g_hash_table_lookup(run->leases.by_epoch, &record->lease)};
    if (change.lease) {
        change.turn = change.lease->turn;
        change.activation = change.turn->activation;
        change.lease->last_report = MAX(change.lease->last_report, record->report);
    }
    if (record->run_seq != run->run_seq + 1 ||
        (record->type == RECORD_RUN_STARTED) != (record->run_seq == 1) ||
        (rule->subject == OF_LEASE && !change.lease) ||
        (rule->subject == OF_ACTIVATION && !change.activation) || !rule->apply(&change))
        return error_set(err, "record %" G_GINT64_FORMAT " (%s) of run %s is out of place",
                         record->run_seq, record_type_names[record->type], run->id);
    run->run_seq = record->run_seq;
    run->updated_ms = record->time;
    if (run->replay)
        replay_state_apply(run->replay, record);
    change_queue_notification(&change);
    return run->skipped.whole ? run_apply(run->skipped.whole, record, err) : 0;
}
