/* turns.c - how turns begin and end, and what they leave in the conversation. */
#include "broker/core/run/change.h"

#include <stdlib.h>
#include <string.h>

struct utterance *change_say(const struct change *change, const struct utterance *parent,
                             const char *text)
{
    struct run *run = change->run;
    struct utterance *utterance = arena_new(run->arena, struct utterance, 1);
    *utterance = (struct utterance){.id = change->record->run_seq,
                                    .parent = parent,
                                    .depth = parent ? parent->depth + 1 : 1,
                                    .text = text};
    g_hash_table_insert(run->utterances, &utterance->id, utterance);
    run->latest = utterance;
    return utterance;
}

void lease_set_ended(struct lease *lease)
{
    if (!lease || !lease->held)
        return;
    struct turn *turn = lease->turn;
    lease->held = false;
    turn->activation->run->held[turn->activation->lease_kind]--;
    /* It was for a child that is now gone, or past that call. */
    turn->permit = NULL;
}

static void begin_lease(const struct change *change, struct turn *turn, struct record_leased leased)
{
    struct run *run = change->run;
    lease_set_ended(turn->lease);
    turn->lease = arena_new(run->arena, struct lease, 1);
    *turn->lease = (struct lease){.epoch = change->record->run_seq,
                                  .turn = turn,
                                  .actor = arena_text(run->arena, leased.actor),
                                  .worker = run->worker,
                                  .pid = change->record->pid,
                                  .held = true};
    if (leased.location) {
        turn->lease->worker = arena_text(run->arena, leased.location->worker);
        turn->lease->workspace_id = arena_text(run->arena, leased.location->workspace_id);
    }
    g_hash_table_insert(run->leases, &turn->lease->epoch, turn->lease);
    run->held[turn->activation->lease_kind]++;
}

struct turn *change_begin_turn(const struct change *change, struct record_leased leased)
{
    struct turn *turn = arena_new(change->run->arena, struct turn, 1);
    *turn = (struct turn){.id = change->record->run_seq,
                          .activation = change->activation,
                          .entries = g_ptr_array_new(),
                          .text = ""};
    g_ptr_array_add(change->run->all_turns, turn);
    change->activation->turn = turn;
    begin_lease(change, turn, leased);
    return turn;
}

bool apply_prompt(const struct change *change)
{
    struct run *run = change->run;
    struct activation *activation = change->activation;
    struct alarms *alarms = &activation->alarms;
    const struct record_prompt *prompt = &change->record->prompt;
    struct job *job = prompt->job_id ? activation_job(activation, prompt->job_id) : NULL;
    if (activation->goal || !activation->head)
        return false;
    struct utterance *goal =
        change_say(change, activation->head, arena_text(run->arena, prompt->text));
    goal->source = prompt->source;
    goal->addressee = activation;
    activation->goal = goal;
    activation->deaths = 0;
    if (prompt->source == PROMPT_USER) {
        run->prompt_outcome = (struct outcome_of_turn){0};
        activation->anchor = activation->head->depth ? activation->anchor : goal;
    }
    if (prompt->source == PROMPT_USER || prompt->source == PROMPT_FEEDBACK) {
        activation->streak = 0;
        run->held_back = prompt->once;
        run->title = *run->title ? run->title : goal->text;
    } else if (prompt->source == PROMPT_WAKEUP) {
        alarms->wakeup = NULL;
    } else if (prompt->source == PROMPT_EVERY) {
        alarms->beat_ms = 0;
        alarms->last_beat_ms = change->record->time;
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
    turn->recalled = failed->recalled;
    if (turn_next_action(failed))
        turn->progress = failed->progress;
    else if (turn_last_reply(turn))
        g_ptr_array_set_size(turn->entries, (int)turn->entries->len - 1);
}

static const struct turn *first_own_turn(const struct turn *turn)
{
    for (const struct utterance *at = turn->input; at; at = at->parent)
        if (at->turn && at->turn->activation->agent == turn->activation->agent)
            return at->turn->first;
    return turn;
}

static void inherit_context(struct turn *turn)
{
    struct activation *activation = turn->activation;
    const struct utterance *own = turn->input;
    while (own &&
           !(own->turn && !own->is_joined && own->turn->activation->agent == activation->agent))
        own = own->parent;
    if (!own)
        return;
    turn->trim = own->turn->trim;
    if (!activation->session_id)
        activation->session_id = own->turn->activation->session_id;
}

static void begin_items_around(const struct activation *activation)
{
    const char *key = activation->key;
    for (const char *mark = key; (mark = strchr(mark, '#')); mark++) {
        char *end;
        size_t number = strtoul(mark + 1, &end, 10);
        g_autofree char *item_key = g_strndup(key, (size_t)(end - key));
        struct place *item = g_hash_table_lookup(activation->run->places, item_key);
        /* A repeat's rounds are numbered in the same way, and have no state of their own. */
        if (!item)
            continue;
        item->begun = true;
        item_key[mark - key] = '\0';
        struct place *list = run_place(activation->run, item_key);
        list->last_begun = MAX(list->last_begun, number);
    }
}

bool apply_turn_started(const struct change *change)
{
    struct run *run = change->run;
    struct activation *activation = change->activation;
    const struct record_turn_started *started = &change->record->turn_started;
    const struct utterance *input = g_hash_table_lookup(run->utterances, &started->after);
    const struct turn *previous = activation->turn;
    if (!input || activation_open_turn(activation) || activation->lease_kind != LEASE_TURN)
        return false;
    if (!activation->head)
        activation->input = activation->head = activation->anchor = input;
    begin_items_around(activation);
    struct alarms *alarms = &activation->alarms;
    if (!alarms->first_beat_ms)
        alarms->first_beat_ms = alarms->last_beat_ms = change->record->time;
    struct turn *turn =
        change_begin_turn(change, (struct record_leased){started->actor, started->location});
    turn->input = activation->goal = input;
    turn->first = first_own_turn(turn);
    inherit_context(turn);
    if (previous && previous->input == input)
        inherit_steps(turn, previous);
    g_ptr_array_add(run->turns, turn);
    return true;
}

bool apply_turn_resumed(const struct change *change)
{
    begin_lease(change, change->turn, change->record->turn_resumed);
    return true;
}

static void set_outcome(struct activation *activation, enum finish finish, const char *error)
{
    struct run *run = activation->run;
    bool was_asked = activation->goal && activation->goal->source == PROMPT_USER;
    activation->goal = NULL;
    activation->halt = NULL;
    activation->streak++;
    run->latest = activation->head;
    if (!run_is_conversation(run))
        return;
    run->last_outcome =
        (struct outcome_of_turn){finish, arena_text(run->arena, error), run->run_seq + 1};
    if (was_asked)
        run->prompt_outcome = run->last_outcome;
}

bool apply_turn_halted(const struct change *change)
{
    struct activation *activation = change->activation;
    const struct record_turn_halted *halt = &change->record->turn_halted;
    if (!activation_open_turn(activation) && run_is_conversation(change->run))
        set_outcome(activation, halt->finish, halt->error);
    else
        activation->halt = COPY(change->run->arena, record_turn_halted, halt);
    return true;
}

static void add_reply(const struct change *change)
{
    struct utterance *reply = change_say(change, change->turn->input, change->turn->text);
    reply->turn = change->turn;
    change->turn->depth = reply->depth;
    change->activation->head = reply;
}

/* Providers want each call answered, and the assistant to speak before the user does again. */
static void round_off(const struct change *change)
{
    struct turn *turn = change->turn;
    if (turn_last_reply(turn))
        g_ptr_array_set_size(turn->entries, (int)turn->entries->len - 1);
    g_autofree char *text = g_strdup_printf("%s%s[This turn ended early: %s.]", turn->text,
                                            *turn->text ? "\n" : "", finish_names[turn->finish]);
    change_add_entry(
        change, (struct entry){.role = ROLE_ASSISTANT, .reply = &(struct reply){text, STOP_END}});
}

/* A prompt that came to nothing leaves the history, to be sent again. What a job or a wakeup said
 * stays, since nobody would say it a second time. So does a turn that began a tool, or the model
 * would run that tool again. */
static void go_on_after(const struct change *change)
{
    struct turn *turn = change->turn;
    enum prompt_source source = turn->input->source;
    bool failed = turn->finish == FINISH_ERROR || (turn->finish == FINISH_BUDGET && !turn->steps);
    if (!failed || change->record->turn_finished.began_tool || source == PROMPT_JOB ||
        source == PROMPT_WAKEUP) {
        round_off(change);
        add_reply(change);
    } else if (source == PROMPT_USER) {
        g_ptr_array_set_size(change->run->turns, (int)change->run->turns->len - 1);
    }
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
    if (end->finish == FINISH_DONE) {
        add_reply(change);
        activation->reply = activation->head;
        activation->needs_review = activation->agent->approve;
        set_outcome(activation, FINISH_DONE, NULL);
    } else if (goes_on) {
        go_on_after(change);
        set_outcome(activation, end->finish, error);
    } else {
        activation->failure = arena_text(arena, error);
    }
    return true;
}

bool apply_turn_kept(const struct change *change)
{
    struct run *run = change->run;
    struct activation *activation = change->activation;
    const struct record_turn_kept *kept = &change->record->turn_kept;
    const struct utterance *input = g_hash_table_lookup(run->utterances, &kept->after);
    if (!input || activation_open_turn(activation) || activation->lease_kind != LEASE_TURN)
        return false;
    if (!activation->head)
        activation->input = activation->anchor = input;
    struct change of_turn = *change;
    struct turn *turn = of_turn.turn = change_begin_turn(change, (struct record_leased){""});
    lease_set_ended(turn->lease);
    turn->input = input;
    turn->first = first_own_turn(turn);
    turn->finish = FINISH_DONE;
    turn->text = arena_text(run->arena, kept->text);
    if (activation->agent->model && !activation->agent->external)
        change_add_entry(&of_turn, (struct entry){.role = ROLE_ASSISTANT,
                                                  .reply = &(struct reply){kept->text, STOP_END}});
    g_ptr_array_add(run->turns, turn);
    add_reply(&of_turn);
    activation->reply = activation->head;
    activation_stay(activation, arena_text(run->arena, kept->workspace_id));
    set_outcome(activation, FINISH_DONE, NULL);
    return true;
}

bool apply_output(const struct change *change)
{
    struct activation *activation = change->activation;
    if (!activation->reply)
        return false;
    struct yielded output = {
        activation, change->record->type == RECORD_OUTPUT ? OUTPUT_FINAL : OUTPUT_INTERMEDIATE};
    g_array_append_val(change->run->outputs, output);
    activation->yielded = true;
    return true;
}

bool apply_actor_died(const struct change *change)
{
    lease_set_ended(change->lease);
    change->activation->deaths++;
    change->activation->last_death =
        arena_text(change->run->arena, change->record->actor_died.cause);
    return true;
}

bool apply_lease_ended(const struct change *change)
{
    lease_set_ended(change->lease);
    return true;
}

bool apply_session_started(const struct change *change)
{
    change->run->session_id = change->activation->session_id =
        arena_text(change->run->arena, change->record->session_started.session_id);
    return true;
}

bool apply_cleared(const struct change *change)
{
    struct run *run = change->run;
    struct activation *activation = change->activation;
    if (activation->goal || !run_is_conversation(run))
        return false;
    EACH_VALUE (struct job, job, run->jobs)
        job_set_noted(job);
    g_hash_table_remove_all(run->jobs);
    g_ptr_array_set_size(run->turns, 0);
    activation->alarms = (struct alarms){.jobs_started = activation->alarms.jobs_started,
                                         .jobs_running = activation->alarms.jobs_running};
    activation->head = run->latest = run->task;
    activation->anchor = activation->reply = NULL;
    activation->session_id = run->session_id = NULL;
    activation->streak = 0;
    run->cleared_at = change->record->run_seq;
    run->last_outcome = (struct outcome_of_turn){0};
    return true;
}
