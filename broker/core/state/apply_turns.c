/* apply_turns.c - how turns begin and end, and what they leave in the conversation. */
#include "broker/core/state/change.h"

#include <stdlib.h>
#include <string.h>

#include "broker/core/state/isolation.h"
#include "common/base/each.h"
#include "common/pipeline/kinds.h"
#include "common/pipeline/pipeline.h"
#include "common/pipeline/prompts.h"

bool apply_prompt(const struct change *change)
{
    struct run *run = change->run;
    struct activation *activation = change->activation;
    struct activation_timers *timers = &activation->timers;
    const struct record_prompt *prompt = &change->record->prompt;
    struct job *job = prompt->job_id ? activation_job(activation, prompt->job_id) : NULL;
    if (activation->messages.prompt || !activation->messages.head)
        return false;
    const struct record_prompt *kept = COPY(run->arena, record_prompt, prompt);
    struct message *message = change_add_message(change, activation->messages.head, kept->text);
    message->attachments = kept->attachments;
    message->source = prompt->source;
    message->addressee = activation;
    activation->messages.prompt = message;
    activation->trouble.deaths = 0;
    if (prompt->source == PROMPT_USER) {
        run->lifecycle.held_back = false;
        run->lifecycle.holds_back_after_turn = prompt->once;
        run->conversation.prompt_outcome = (struct outcome_of_turn){0};
    }
    if (prompt->source == PROMPT_USER && !activation->messages.head->depth) {
        activation->messages.task = message;
        run->checkpoints.task_seq = change->record->seq;
    }
    if (prompt->source == PROMPT_USER || prompt->source == PROMPT_FEEDBACK) {
        activation->unattended_turns = 0;
        run->conversation.title =
            *run->conversation.title ? run->conversation.title : message->text;
    } else if (prompt->source == PROMPT_WAKEUP) {
        timers->wakeup = NULL;
    } else if (prompt->source == PROMPT_EVERY) {
        /* The schedule is the step's, so a handoff lasts only until the next beat. */
        if (activation->agent != activation->step_agent)
            activation->session_id = NULL;
        activation->agent = activation->step_agent;
        timers->interval_due_ms = 0;
        timers->interval_fired_ms = change->record->time;
    } else if (job) {
        job_set_noted(job);
    }
    return true;
}

/* A turn that follows a failed one keeps its steps, so that none is paid for again. A last reply
 * that was of no use is left behind. */
static void inherit_steps(struct turn *turn, const struct turn *failed)
{
    g_ptr_array_extend(turn->entries, failed->entries, NULL, NULL);
    turn->trim = failed->trim;
    turn->result_limits = failed->result_limits;
    turn->follows_cut_reply = failed->finish == FINISH_LENGTH;
    turn->recalled = failed->recalled;
    turn->delegations = failed->delegations;
    if (turn_next_action(failed))
        turn->progress = failed->progress;
    else if (turn_last_reply(turn))
        g_ptr_array_set_size(turn->entries, (int)turn->entries->len - 1);
}

static const struct turn *first_own_turn(const struct turn *turn)
{
    for (const struct message *at = turn->input; at; at = at->parent)
        if (turn_is_by(at->turn, turn->agent))
            return at->turn->first;
    return turn;
}

/* A turn continues with the compaction and the session of the same agent's previous turn. */
static void inherit_context(struct turn *turn)
{
    struct activation *activation = turn->activation;
    const struct message *own = conversation_last_by(turn->input, turn->agent);
    if (!own)
        return;
    turn->trim = own->turn->trim;
    turn->result_limits = own->turn->result_limits;
    if (!activation->session_id && turn_is_by(own->turn, own->turn->activation->agent))
        activation->session_id = own->turn->activation->session_id;
}

void activation_begin_items(const struct activation *activation)
{
    const char *key = activation->key;
    for (const char *mark = key; (mark = strchr(mark, '#')); mark++) {
        char *end;
        size_t number = strtoul(mark + 1, &end, 10);
        g_autofree char *item_key = g_strndup(key, (size_t)(end - key));
        struct node_state *item = g_hash_table_lookup(activation->run->flow.nodes, item_key);
        /* A repeat's rounds are numbered in the same way, and have no state of their own. */
        if (!item)
            continue;
        item->begun = true;
        item_key[mark - key] = '\0';
        struct node_state *list = run_node(activation->run, item_key);
        list->last_begun = MAX(list->last_begun, number);
    }
}

bool apply_turn_started(const struct change *change)
{
    struct run *run = change->run;
    struct activation *activation = change->activation;
    const struct record_turn_started *started = &change->record->turn_started;
    const struct message *input = g_hash_table_lookup(run->conversation.messages, &started->after);
    const struct turn *previous = activation->turn;
    if (!input || activation_open_turn(activation) || activation->lease_kind != LEASE_TURN)
        return false;
    if (!activation->messages.head)
        activation->messages.input = activation->messages.head = activation->messages.task = input;
    activation_begin_items(activation);
    struct activation_timers *timers = &activation->timers;
    if (!timers->interval_start_ms)
        timers->interval_start_ms = timers->interval_fired_ms = change->record->time;
    struct turn *turn =
        change_begin_turn(change, (struct record_leased){started->actor, started->location});
    turn->input = activation->messages.prompt = input;
    turn->first = first_own_turn(turn);
    inherit_context(turn);
    if (previous && previous->input == input && !previous->is_discarded)
        inherit_steps(turn, previous);
    g_ptr_array_add(run->conversation.turns, turn);
    return true;
}

bool apply_turn_resumed(const struct change *change)
{
    change_begin_lease(change, change->turn, change->record->turn_resumed);
    return true;
}

static void set_outcome(struct activation *activation, struct outcome_of_turn outcome,
                        int64_t steps)
{
    struct run *run = activation->run;
    const struct message *prompt = activation->messages.prompt;
    activation->messages.prompt = NULL;
    activation->trouble.halt = NULL;
    activation->unattended_turns++;
    if (!activation->parent)
        run->conversation.latest = activation->messages.head;
    if (!activation_is_speaker(activation))
        return;
    run->lifecycle.held_back = run->lifecycle.holds_back_after_turn;
    outcome.run_seq = run->run_seq + 1;
    outcome.code = outcome.finish == FINISH_BUDGET && !steps ? REFUSAL_BUDGET : REFUSAL_OTHER;
    outcome.failed = outcome.finish == FINISH_ERROR || outcome.code;
    const struct outcome_of_turn *kept = COPY(run->arena, outcome_of_turn, &outcome);
    run->conversation.last_outcome = *kept;
    if (!prompt || prompt->source != PROMPT_USER)
        return;
    /* After a handoff, the turn's prompt is the giver's reply, and the person's is before that. */
    while (prompt->turn)
        prompt = prompt->turn->input;
    struct message *asked = g_hash_table_lookup(run->conversation.messages, &prompt->id);
    asked->outcome = kept;
    run->conversation.prompt_outcome = *kept;
}

bool apply_turn_halted(const struct change *change)
{
    struct activation *activation = change->activation;
    const struct record_turn_halted *halt = &change->record->turn_halted;
    if (!activation_open_turn(activation) && activation_is_speaker(activation))
        set_outcome(activation,
                    (struct outcome_of_turn){halt->finish, halt->error, .cause = halt->cause}, 0);
    else
        activation->trouble.halt = COPY(change->run->arena, record_turn_halted, halt);
    return true;
}

static struct message *add_reply(const struct change *change)
{
    struct message *reply = change_add_message(change, change->turn->input, change->turn->text);
    reply->turn = change->turn;
    change->turn->depth = reply->depth;
    change->activation->messages.head = reply;
    return reply;
}

/* Ends the entries of an unfinished turn with a reply, since providers refuse a transcript in which
 * the user speaks right after a tool call or its result. */
static void add_closing_reply(const struct change *change)
{
    struct turn *turn = change->turn;
    if (turn_last_reply(turn))
        g_ptr_array_set_size(turn->entries, (int)turn->entries->len - 1);
    g_autoptr(Arena) arena = arena_create();
    const char *text = prompt_for_early_end(turn->text, turn->finish, arena);
    change_add_entry(
        change, (struct entry){.role = ROLE_ASSISTANT, .reply = &(struct reply){text, STOP_END}});
}

/* Decides whether an unfinished turn stays in the history. A prompt that came to nothing is
 * dropped, so that it can be sent again. One from a job or a wakeup stays, since it would not come
 * a second time. So does a turn that began a tool, or the model would run that tool again. */
static void keep_or_drop_turn(const struct change *change)
{
    struct turn *turn = change->turn;
    enum prompt_source source = turn->input->source;
    bool failed = turn->finish == FINISH_ERROR || (turn->finish == FINISH_BUDGET && !turn->steps);
    if (!failed || change->record->turn_finished.began_tool || source == PROMPT_JOB ||
        source == PROMPT_WAKEUP) {
        add_closing_reply(change);
        add_reply(change);
    } else if (source == PROMPT_USER) {
        g_ptr_array_set_size(change->run->conversation.turns,
                             (int)change->run->conversation.turns->len - 1);
    }
}

/* The giver's last words become the prompt of the receiver, which takes its place. */
static bool hand_over(const struct change *change, const char *name)
{
    struct activation *activation = change->activation;
    const struct agent *receiver = pipeline_agent(change->run->pipeline, name);
    if (!receiver)
        return false;
    struct message *message = add_reply(change);
    /* What the receiver answers is still the person's prompt, or the timer's. */
    if (activation_is_speaker(activation))
        message->source = change->turn->input->source;
    change->turn->handed_to = receiver->name;
    activation->messages.prompt = message;
    activation->agent = receiver;
    activation->session_id = NULL;
    return true;
}

bool apply_turn_finished(const struct change *change)
{
    struct arena *arena = change->run->arena;
    const struct record_turn_finished *end = &change->record->turn_finished;
    struct turn *turn = change->turn;
    struct activation *activation = change->activation;
    if (turn->finish || activation->lease_kind != LEASE_TURN)
        return false;
    bool goes_on = end->finish == FINISH_DONE || activation_outlives_failure(activation);
    const char *error = end->error ? end->error : finish_names[end->finish];
    lease_set_ended(turn->lease);
    if (!turn->progress.decision && (goes_on || !end->cut_short))
        turn->progress.open_intent = 0;
    turn->finish = end->finish;
    turn->text = arena_text(arena, end->text);
    turn->exit_status = end->exit_status;
    turn->changes = isolation_changes(activation);
    if (end->handoff)
        return hand_over(change, end->handoff);
    if (end->finish == FINISH_DONE) {
        add_reply(change);
        activation->messages.reply = activation->messages.head;
        activation->needs_review = !activation_is_speaker(activation) &&
                                   (activation->agent->approve || activation->step_agent->approve);
        set_outcome(activation, (struct outcome_of_turn){FINISH_DONE}, turn->steps);
    } else if (goes_on) {
        keep_or_drop_turn(change);
        set_outcome(activation, (struct outcome_of_turn){end->finish, error, .cause = end->cause},
                    turn->steps);
    } else {
        activation->trouble.failure = arena_text(arena, error);
        activation->trouble.failure_cause = COPY(arena, cause, end->cause);
    }
    return true;
}

bool apply_turn_kept(const struct change *change)
{
    struct run *run = change->run;
    struct activation *activation = change->activation;
    const struct record_turn_kept *kept = &change->record->turn_kept;
    const struct message *input = g_hash_table_lookup(run->conversation.messages, &kept->after);
    if (!input || activation_open_turn(activation) || activation->lease_kind != LEASE_TURN)
        return false;
    if (!activation->messages.head)
        activation->messages.input = activation->messages.task = input;
    activation->agent = kept->by ? pipeline_agent(run->pipeline, kept->by) : activation->step_agent;
    if (!activation->agent)
        return false;
    struct change of_turn = *change;
    struct turn *turn = of_turn.turn = change_begin_turn(change, (struct record_leased){""});
    lease_set_ended(turn->lease);
    turn->input = input;
    turn->first = first_own_turn(turn);
    turn->finish = FINISH_DONE;
    turn->text = arena_text(run->arena, kept->text);
    turn->exit_status = kept->exit_status;
    turn->changes = isolation_changes(activation);
    if (kind_of(activation->agent)->records_replies)
        change_add_entry(&of_turn, (struct entry){.role = ROLE_ASSISTANT,
                                                  .reply = &(struct reply){kept->text, STOP_END}});
    g_ptr_array_add(run->conversation.turns, turn);
    if (kept->handoff)
        return hand_over(&of_turn, kept->handoff);
    add_reply(&of_turn);
    activation->messages.reply = activation->messages.head;
    activation_set_affinity(activation, arena_text(run->arena, kept->workspace_id));
    set_outcome(activation, (struct outcome_of_turn){FINISH_DONE}, turn->steps);
    return true;
}

bool apply_output(const struct change *change)
{
    struct activation *activation = change->activation;
    if (!activation->messages.reply)
        return false;
    struct yielded output = {
        activation, change->record->type == RECORD_OUTPUT ? OUTPUT_FINAL : OUTPUT_INTERMEDIATE};
    g_array_append_val(change->run->flow.outputs, output);
    activation->yielded = true;
    return true;
}

bool apply_actor_died(const struct change *change)
{
    lease_set_ended(change->lease);
    change->activation->trouble.deaths++;
    change->activation->trouble.last_death =
        arena_text(change->run->arena, change->record->actor_died.cause);
    return true;
}

bool apply_lease_ended(const struct change *change)
{
    lease_set_ended(change->lease);
    return true;
}

bool apply_briefing(const struct change *change)
{
    struct activation *activation = change->activation;
    /* The turns of a long conversation mostly share one text. */
    if (g_strcmp0(activation->briefing, change->record->briefing.text) != 0)
        activation->briefing = arena_text(change->run->arena, change->record->briefing.text);
    change->turn->briefing = activation->briefing;
    return true;
}

bool apply_session_started(const struct change *change)
{
    change->activation->session_id =
        arena_text(change->run->arena, change->record->session_started.session_id);
    if (!change->activation->parent)
        change->run->conversation.session_id = change->activation->session_id;
    return true;
}

bool apply_cleared(const struct change *change)
{
    struct run *run = change->run;
    struct activation *activation = change->activation;
    if (activation->messages.prompt || !run_is_conversation(run))
        return false;
    EACH_VALUE (struct job, job, run->background.jobs)
        job_set_noted(job);
    g_hash_table_remove_all(run->background.jobs);
    g_ptr_array_set_size(run->conversation.turns, 0);
    run->skipped.turns = run->skipped.messages = run->checkpoints.task_seq = 0;
    activation->timers = (struct activation_timers){0};
    activation->messages.head = run->conversation.latest = run->conversation.task;
    activation->messages.task = activation->messages.reply = NULL;
    activation->agent = activation->step_agent;
    activation->session_id = run->conversation.session_id = NULL;
    activation->unattended_turns = 0;
    run->conversation.cleared_at = change->record->run_seq;
    run->conversation.last_outcome = (struct outcome_of_turn){0};
    return true;
}
