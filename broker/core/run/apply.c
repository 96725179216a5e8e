/* apply.c - what each kind of record does to a run. */
#include "broker/core/run.h"

#include "common/each.h"
#include "common/gate.h"
#include "common/money.h"
#include "common/pipeline.h"

static void tally_add(struct tally *sum, const struct tally *part, int sign)
{
    sum->cost_nanousd = money_add(sum->cost_nanousd, sign * part->cost_nanousd);
    sum->unconfirmed_nanousd =
        money_add(sum->unconfirmed_nanousd, sign * part->unconfirmed_nanousd);
    sum->input_tokens += sign * part->input_tokens;
    sum->cached_input_tokens += sign * part->cached_input_tokens;
    sum->output_tokens += sign * part->output_tokens;
    sum->unknown_costs += sign * part->unknown_costs;
    sum->unknown_usages += sign * part->unknown_usages;
}

/* A record, with what its head refers to. */
struct change {
    struct run *run;
    const struct record *record;
    struct lease *lease;
    struct turn *turn;
};

static const struct utterance *say(const struct change *change, const struct utterance *parent,
                                   const char *text)
{
    struct run *run = change->run;
    struct utterance *utterance = arena_new(run->arena, struct utterance, 1);
    *utterance = (struct utterance){.id = change->record->run_seq,
                                    .parent = parent,
                                    .depth = parent ? parent->depth + 1 : 1,
                                    .text = text,
                                    .turn = change->turn};
    g_hash_table_insert(run->utterances, &utterance->id, utterance);
    run->latest = utterance;
    return utterance;
}

static void add_entry(const struct change *change, struct entry entry)
{
    entry.id = change->record->run_seq;
    g_ptr_array_add(change->turn->entries, COPY(change->run->arena, entry, &entry));
    change->turn->activation->deaths = 0;
}

/* NULL unless the turn's last entry is the assistant's. */
static struct entry *last_reply(const struct turn *turn)
{
    struct entry *last = turn->entries->len ? turn->entries->pdata[turn->entries->len - 1] : NULL;
    return last && last->role == ROLE_ASSISTANT ? last : NULL;
}

static void end_lease(struct run *run, struct lease *lease)
{
    if (lease && lease->held) {
        lease->held = false;
        run->held_leases--;
    }
}

static void begin_lease(const struct change *change, struct turn *turn, const char *actor)
{
    struct run *run = change->run;
    end_lease(run, turn->lease);
    turn->lease = arena_new(run->arena, struct lease, 1);
    *turn->lease = (struct lease){.epoch = change->record->run_seq,
                                  .turn = turn,
                                  .actor = arena_text(run->arena, actor),
                                  .pid = change->record->pid,
                                  .held = true};
    g_hash_table_insert(run->leases, &turn->lease->epoch, turn->lease);
    run->held_leases++;
}

static struct activation *named_activation(const struct change *change, const char *key)
{
    const struct agent *agent = pipeline_agent(change->run->pipeline, change->record->agent);
    return agent ? run_activation(change->run, key, agent) : NULL;
}

static bool on_run_started(const struct change *change)
{
    struct run *run = change->run;
    run->submission = COPY(run->arena, record_run_started, &change->record->run_started);
    run->pipeline = run->submission->pipeline;
    run->number = change->record->seq;
    run->started_ms = change->record->time;
    run->worker = run->submission->worker;
    run->task = say(change, NULL, run->submission->task);
    return true;
}

/* A turn that follows a failed one keeps its steps, so that none is paid for again. A last reply
 * that was of no use is left behind. */
static void inherit_steps(struct turn *turn, const struct turn *failed)
{
    g_ptr_array_extend(turn->entries, failed->entries, NULL, NULL);
    if (turn_next_action(failed))
        turn->progress = failed->progress;
    else if (last_reply(turn))
        g_ptr_array_set_size(turn->entries, (int)turn->entries->len - 1);
}

static bool on_turn_started(const struct change *change)
{
    struct run *run = change->run;
    const struct record_turn_started *started = &change->record->turn_started;
    struct activation *activation = named_activation(change, started->activation);
    const struct utterance *input = g_hash_table_lookup(run->utterances, &started->after);
    if (!activation || !input)
        return false;
    struct turn *turn = arena_new(run->arena, struct turn, 1);
    *turn = (struct turn){.id = change->record->run_seq,
                          .activation = activation,
                          .entries = g_ptr_array_new(),
                          .text = ""};
    if (activation->turn && activation->turn->finish != FINISH_DONE)
        inherit_steps(turn, activation->turn);
    g_ptr_array_add(run->turns, turn);
    activation->turn = turn;
    activation->input = input;
    begin_lease(change, turn, started->actor);
    return true;
}

static bool on_turn_resumed(const struct change *change)
{
    begin_lease(change, change->turn, change->record->turn_resumed.actor);
    return true;
}

static bool on_step_started(const struct change *change)
{
    change->turn->steps = change->record->step_started.step;
    return true;
}

static bool on_call_reserved(const struct change *change)
{
    struct call *call = arena_new(change->run->arena, struct call, 1);
    *call = (struct call){.id = change->record->run_seq,
                          .lease = change->lease,
                          .model = change->turn->activation->agent->model,
                          .reserved_nanousd = change->record->call_reserved.reserved_nanousd};
    g_hash_table_insert(change->run->calls, &call->id, call);
    change->turn->open_call = call;
    return true;
}

static struct tally tally_of(const struct record_model_call *call)
{
    const struct usage usage = call->usage ? *call->usage : (struct usage){0};
    /* An attempt that broke off is spoken for by its unconfirmed charge. */
    bool only_broke_off = !call->reply && call->unconfirmed_nanousd;
    return (struct tally){.cost_nanousd = call->cost_nanousd.value,
                          .unconfirmed_nanousd = call->unconfirmed_nanousd,
                          .input_tokens = usage.input_tokens,
                          .cached_input_tokens = usage.cached_input_tokens,
                          .output_tokens = usage.output_tokens,
                          .unknown_costs = !call->cost_nanousd.known && !only_broke_off,
                          .unknown_usages = call->reply && !call->usage};
}

static bool on_model_call(const struct change *change)
{
    struct run *run = change->run;
    const struct record_model_call *outcome = &change->record->model_call;
    struct call *call = g_hash_table_lookup(run->calls, &outcome->call);
    if (!call)
        return false;
    struct tally charge = tally_of(outcome);
    struct tally difference = charge;
    tally_add(&difference, &call->presumed, -1);
    tally_add(&change->turn->tally, &difference, 1);
    tally_add(&run->tally, &difference, 1);
    if (outcome->lost)
        call->presumed = charge;
    else
        g_hash_table_remove(run->calls, &call->id);
    if (change->turn->open_call == call)
        change->turn->open_call = NULL;
    if (outcome->reply)
        add_entry(change, (struct entry){.role = ROLE_ASSISTANT,
                                         .reply = outcome->reply,
                                         .usage = outcome->usage});
    return true;
}

static bool on_decision(const struct change *change)
{
    struct entry *entry = last_reply(change->turn);
    if (!entry || entry->decision)
        return false;
    entry->decision = COPY(change->run->arena, decision, &change->record->decision);
    change->turn->progress = (struct progress){entry->decision};
    return true;
}

static bool on_tool_started(const struct change *change)
{
    const struct action *action = turn_next_action(change->turn);
    if (action && action->digest)
        g_hash_table_remove(change->run->doubts, action->digest);
    change->turn->progress.open_intent = change->record->run_seq;
    return action != NULL;
}

static bool on_tool_finished(const struct change *change)
{
    const struct record_tool_finished *result = &change->record->tool_finished;
    struct turn *turn = change->turn;
    const struct action *action = turn_next_action(turn);
    if (!action)
        return false;
    if (result->outcome == OUTCOME_UNKNOWN && action->digest &&
        !gate_may_repeat(turn->activation->agent, action))
        g_hash_table_add(change->run->doubts, (char *)action->digest);
    turn->progress.open_intent = 0;
    turn->progress.results++;
    add_entry(change, (struct entry){.role = ROLE_TOOL,
                                     .text = result->output,
                                     .call_id = action->id,
                                     .is_error = result->outcome != OUTCOME_OK,
                                     .done = result->done});
    return true;
}

static bool on_note(const struct change *change)
{
    add_entry(
        change,
        (struct entry){.role = ROLE_USER, .text = change->record->correction.text, .note = true});
    return true;
}

static bool on_context_trimmed(const struct change *change)
{
    struct run *run = change->run;
    struct trim *trim = arena_new(run->arena, struct trim, 1);
    trim->id = change->record->run_seq;
    trim->record = COPY(run->arena, record_context_trimmed, &change->record->context_trimmed);
    g_hash_table_insert(run->trims, (char *)change->turn->activation->agent->name, trim);
    return true;
}

static bool on_command_started(const struct change *change)
{
    change->turn->progress.open_intent = change->record->run_seq;
    change->turn->steps = 1;
    return true;
}

static bool on_turn_finished(const struct change *change)
{
    struct arena *arena = change->run->arena;
    const struct record_turn_finished *end = &change->record->turn_finished;
    struct turn *turn = change->turn;
    struct activation *activation = turn->activation;
    end_lease(change->run, turn->lease);
    if (activation->agent->command && (end->finish == FINISH_DONE || !end->cut_short))
        turn->progress.open_intent = 0;
    turn->finish = end->finish;
    turn->text = arena_text(arena, end->text);
    if (end->finish == FINISH_DONE)
        activation->output = say(change, activation->input, turn->text);
    else
        activation->failure =
            arena_text(arena, end->error ? end->error : finish_names[end->finish]);
    return true;
}

static bool on_output(const struct change *change)
{
    struct activation *activation = change->turn->activation;
    if (!activation->output)
        return false;
    struct result_output output = {
        .agent = activation->agent->name,
        .kind = change->record->type == RECORD_OUTPUT ? OUTPUT_FINAL : OUTPUT_INTERMEDIATE,
        .text = activation->output->text,
        .messages = activation->output->depth};
    g_array_append_val(change->run->outputs, output);
    activation->yielded = true;
    return true;
}

static bool on_actor_died(const struct change *change)
{
    const struct record_actor_died *death = &change->record->actor_died;
    struct activation *activation = named_activation(change, death->activation);
    if (!activation)
        return false;
    end_lease(change->run, change->lease);
    activation->deaths++;
    activation->last_death = arena_text(change->run->arena, death->cause);
    return true;
}

static bool on_lease_ended(const struct change *change)
{
    end_lease(change->run, change->lease);
    return true;
}

static bool on_run_stopping(const struct change *change)
{
    struct run *run = change->run;
    run->stopping = COPY(run->arena, record_run_stopping, &change->record->run_stopping);
    return true;
}

static bool set_stopped(struct run *run, enum run_status status, enum pause_reason reason,
                        const char *error)
{
    run->stopped = status;
    run->reason = reason;
    run->error = arena_text(run->arena, error);
    run->stopping = NULL;
    return true;
}

static bool on_run_paused(const struct change *change)
{
    const struct record_run_paused *pause = &change->record->run_paused;
    return set_stopped(change->run, RUN_PAUSED, pause->reason, pause->error);
}

static bool on_run_finished(const struct change *change)
{
    const struct record_run_finished *end = &change->record->run_finished;
    return set_stopped(change->run, end->status, PAUSE_NONE, end->error);
}

static bool on_run_resumed(const struct change *change)
{
    struct run *run = change->run;
    const struct record_run_resumed *resumed = &change->record->run_resumed;
    run->worker = arena_text(run->arena, resumed->worker);
    if (resumed->pipeline) {
        if (!pipeline_has_same_flow(run->pipeline, resumed->pipeline))
            return false;
        run->pipeline = COPY(run->arena, pipeline, resumed->pipeline);
        run->edited_at = change->record->run_seq;
    }
    EACH_VALUE (struct activation, activation, run->activations) {
        activation->agent = pipeline_agent(run->pipeline, activation->agent->name);
        activation->failure = NULL;
        activation->deaths = 0;
        if (activation_is_in_doubt(activation) && resumed->rerun)
            activation->turn->progress.open_intent = 0;
    }
    return set_stopped(run, RUN_NONE, PAUSE_NONE, NULL);
}

static const struct applier {
    bool (*apply)(const struct change *change);
    bool needs_lease;
} appliers[RECORD_TYPE_COUNT] = {
    [RECORD_RUN_STARTED] = {on_run_started, false},
    [RECORD_TURN_STARTED] = {on_turn_started, false},
    [RECORD_TURN_RESUMED] = {on_turn_resumed, true},
    [RECORD_STEP_STARTED] = {on_step_started, true},
    [RECORD_CALL_RESERVED] = {on_call_reserved, true},
    [RECORD_MODEL_CALL] = {on_model_call, true},
    [RECORD_DECISION] = {on_decision, true},
    [RECORD_TOOL_STARTED] = {on_tool_started, true},
    [RECORD_TOOL_FINISHED] = {on_tool_finished, true},
    [RECORD_LOOP_WARNING] = {on_note, true},
    [RECORD_CORRECTION] = {on_note, true},
    [RECORD_CONTEXT_TRIMMED] = {on_context_trimmed, true},
    [RECORD_COMMAND_STARTED] = {on_command_started, true},
    [RECORD_TURN_FINISHED] = {on_turn_finished, true},
    [RECORD_OUTPUT] = {on_output, true},
    [RECORD_INTERMEDIATE] = {on_output, true},
    [RECORD_ACTOR_DIED] = {on_actor_died, false},
    [RECORD_LEASE_ENDED] = {on_lease_ended, true},
    [RECORD_RUN_STOPPING] = {on_run_stopping, false},
    [RECORD_RUN_PAUSED] = {on_run_paused, false},
    [RECORD_RUN_RESUMED] = {on_run_resumed, false},
    [RECORD_RUN_FINISHED] = {on_run_finished, false},
};

int run_apply(struct run *run, const struct record *record, struct error *err)
{
    const struct applier *applier = &appliers[record->type];
    struct change change = {run, record, g_hash_table_lookup(run->leases, &record->lease), NULL};
    if (change.lease) {
        change.turn = change.lease->turn;
        change.lease->last_report = MAX(change.lease->last_report, record->report);
    }
    if (record->run_seq != run->run_seq + 1 ||
        (record->type == RECORD_RUN_STARTED) != (record->run_seq == 1) ||
        (applier->needs_lease && !change.lease) || !applier->apply(&change))
        return error_set(err, "record %" G_GINT64_FORMAT " (%s) of run %s is out of place",
                         record->run_seq, record_type_names[record->type], run->id);
    run->run_seq = record->run_seq;
    run->updated_ms = record->time;
    return 0;
}
