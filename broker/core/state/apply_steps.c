/* apply_steps.c - what happens within a turn: model calls, decisions and tools. */
#include "broker/core/state/change.h"

#include "common/base/money.h"
#include "common/pipeline/gate.h"
#include "common/pipeline/kinds.h"
#include "common/pipeline/pipeline.h"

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

bool apply_step_started(const struct change *change)
{
    change->turn->steps = change->record->step_started.step;
    return true;
}

static int64_t *script_replies_of(const struct change *change)
{
    struct run *run = change->run;
    const char *name = change->activation->agent->name;
    int64_t *count = g_hash_table_lookup(run->account.script_replies, name);
    if (!count) {
        count = arena_new(run->arena, int64_t, 1);
        g_hash_table_insert(run->account.script_replies, (char *)name, count);
    }
    return count;
}

bool apply_call_reserved(const struct change *change)
{
    const struct record_call_reserved *reserved = &change->record->call_reserved;
    const struct agent *agent = change->activation->agent;
    if ((size_t)reserved->fallback > agent->fallbacks.count)
        return false;
    struct call *call = arena_new(change->run->arena, struct call, 1);
    *call = (struct call){.id = change->record->run_seq,
                          .lease = change->lease,
                          .model = agent_model(agent, (size_t)reserved->fallback),
                          .fallback = (size_t)reserved->fallback,
                          .max_tokens = reserved->max_tokens,
                          .held_tokens = reserved->held_tokens,
                          .purpose = reserved->purpose,
                          .summarised_entries = (size_t)reserved->entries,
                          .budgets = run_shared_budgets(change->run),
                          .reserved_nanousd = reserved->reserved_nanousd};
    if (call->model && call->model->script)
        call->script_reply = ++*script_replies_of(change);
    g_hash_table_insert(change->run->account.calls, &call->id, call);
    change->turn->open_call = call;
    change->run->account.held_nanousd += call->reserved_nanousd.value;
    return true;
}

static struct tally tally_of(const struct record_model_call *call)
{
    const struct usage usage = call->usage ? *call->usage : (struct usage){0};
    /* An attempt that broke off has an unconfirmed charge, so it does not make the total unknown.
     */
    bool only_broke_off = !call->reply && call->unconfirmed_nanousd;
    return (struct tally){.cost_nanousd = call->cost_nanousd.value,
                          .unconfirmed_nanousd = call->unconfirmed_nanousd,
                          .input_tokens = usage.input_tokens,
                          .cached_input_tokens = usage.cached_input_tokens,
                          .output_tokens = usage.output_tokens,
                          .unknown_costs = !call->cost_nanousd.known && !only_broke_off,
                          .unknown_usages = call->reply && !call->usage};
}

/* Keeps a reply that is not part of the transcript, so that a successor need not pay for it again.
 */
static void recall(const struct change *change, const struct reply *reply)
{
    struct reply_list *recalled = &change->turn->recalled;
    struct reply *replies = arena_new(change->run->arena, struct reply, recalled->count + 1);
    for (size_t i = 0; i < recalled->count; i++)
        replies[i] = recalled->items[i];
    replies[recalled->count] = *COPY(change->run->arena, reply, reply);
    *recalled = (struct reply_list){replies, recalled->count + 1};
    change->activation->trouble.deaths = 0;
}

static void count_attempt(struct attempts *attempts, const struct call *call,
                          const struct record *record)
{
    const struct record_model_call *outcome = &record->model_call;
    if (!outcome->retry_ms && !outcome->falls_back) {
        *attempts = (struct attempts){.gave_up_report = outcome->fault ? record->report : 0};
        return;
    }
    if (attempts->fallback != call->fallback)
        attempts->failures = attempts->retries_used = 0;
    attempts->count++;
    attempts->given_up |= (uint64_t)outcome->falls_back << call->fallback;
    attempts->fallback = call->fallback;
    attempts->failures++;
    attempts->retries_used += !outcome->waits_out;
    attempts->failed_ms = record->time;
    attempts->failed_seq = record->seq;
    attempts->retry_ms = outcome->fault ? outcome->retry_ms : 0;
}

bool apply_model_call(const struct change *change)
{
    struct run *run = change->run;
    const struct record_model_call *outcome = &change->record->model_call;
    struct call *call = g_hash_table_lookup(run->account.calls, &outcome->call);
    if (!call)
        return false;
    /* The next attempt gets the reply that this one did not deliver. */
    if (call->script_reply && !outcome->reply && call->script_reply == *script_replies_of(change))
        --*script_replies_of(change);
    struct tally charge = tally_of(outcome);
    struct tally difference = charge;
    tally_add(&difference, &call->presumed, -1);
    tally_add(&change->turn->tally, &difference, 1);
    tally_add(&run->account.tally, &difference, 1);
    if (!call->presumed_seq)
        run->account.held_nanousd -= call->reserved_nanousd.value;
    if (outcome->lost) {
        run->checkpoints.call_lost_ms = change->record->time;
        call->presumed = charge;
        call->presumed_seq = change->record->seq;
        call->presumed_ms = change->record->time;
    } else {
        g_hash_table_remove(run->account.calls, &call->id);
        count_attempt(&change->turn->attempts, call, change->record);
    }
    if (change->turn->open_call == call)
        change->turn->open_call = NULL;
    /* A summary enters the transcript through the trim that follows it. */
    if (outcome->reply && call->purpose == PURPOSE_SUMMARY) {
        change->turn->summaries++;
        change->activation->trouble.deaths = 0;
        return true;
    }
    if (outcome->reply)
        change->turn->answered_by = call->model;
    if (outcome->reply && kind_of(change->activation->agent)->recalls_replies)
        recall(change, outcome->reply);
    else if (outcome->reply)
        change_add_entry(change, (struct entry){.role = ROLE_ASSISTANT,
                                                .reply = outcome->reply,
                                                .usage = outcome->usage,
                                                .fallback = (int64_t)call->fallback});
    return true;
}

bool apply_decision(const struct change *change)
{
    if (kind_of(change->activation->agent)->recalls_replies) {
        g_autoptr(Arena) arena = arena_create();
        const struct decision *decision = &change->record->decision;
        change_add_entry(change, (struct entry){.role = ROLE_ASSISTANT,
                                                .reply = decision_as_reply(decision, arena)});
        change->turn->recalled = (struct reply_list){0};
        change->turn->steps = decision->step;
    }
    struct entry *entry = turn_last_reply(change->turn);
    if (!entry || entry->decision)
        return false;
    entry->decision = COPY(change->run->arena, decision, &change->record->decision);
    change->turn->progress =
        (struct progress){entry->decision, arena_new(change->run->arena, struct action_state,
                                                     entry->decision->actions.count)};
    return true;
}

bool apply_note(const struct change *change)
{
    change_add_entry(
        change,
        (struct entry){.role = ROLE_USER, .text = change->record->correction.text, .note = true});
    return true;
}

bool apply_context_trimmed(const struct change *change)
{
    struct run *run = change->run;
    struct trim *trim = arena_new(run->arena, struct trim, 1);
    trim->id = change->record->run_seq;
    trim->record = COPY(run->arena, record_context_trimmed, &change->record->context_trimmed);
    change->turn->trim = trim;
    return true;
}

bool apply_results_shortened(const struct change *change)
{
    const struct record_results_shortened *shortened = &change->record->results_shortened;
    const struct result_limit *earlier = change->turn->result_limits;
    /* A limit that the new one covers is forgotten, so that the list stays short. */
    while (earlier && earlier->record.first >= shortened->first &&
           earlier->record.last <= shortened->last &&
           earlier->record.max_bytes >= shortened->max_bytes)
        earlier = earlier->earlier;
    struct result_limit *limit = arena_new(change->run->arena, struct result_limit, 1);
    *limit = (struct result_limit){change->record->run_seq, *shortened, earlier};
    change->turn->result_limits = limit;
    return true;
}

bool apply_command_started(const struct change *change)
{
    change->turn->progress.open_intent = change->record->run_seq;
    change->turn->steps = 1;
    activation_set_affinity(change->activation, change->lease->workspace_id);
    return true;
}
