#include "broker/core/state/checkpoint.h"

#include "broker/core/state/change.h"
#include "broker/core/state/result.h"
#include "common/base/each.h"
#include "common/pipeline/pipeline.h"

struct activation *checkpoint_speaker(const struct run *run)
{
    return g_hash_table_lookup(run->flow.activations, "");
}

/* Writing */

static struct checkpoint_spending describe_spending(const struct run_account *account)
{
    const struct tally *tally = &account->tally;
    return (struct checkpoint_spending){.cost_nanousd = tally->cost_nanousd,
                                        .unconfirmed_nanousd = tally->unconfirmed_nanousd,
                                        .input_tokens = tally->input_tokens,
                                        .cached_input_tokens = tally->cached_input_tokens,
                                        .output_tokens = tally->output_tokens,
                                        .unknown_costs = tally->unknown_costs,
                                        .unknown_usages = tally->unknown_usages,
                                        .ceilings = &account->ceilings,
                                        .warned = account->warned,
                                        .exceeded = account->exceeded};
}

static struct checkpoint_timers describe_timers(const struct activation *speaker)
{
    return (struct checkpoint_timers){.wakeup = speaker->timers.wakeup,
                                      .every_start = speaker->timers.interval_start_ms,
                                      .every_fired = speaker->timers.interval_fired_ms,
                                      .every_due = speaker->timers.interval_due_ms,
                                      .once = speaker->run->lifecycle.holds_back_after_turn,
                                      .held_back = speaker->run->lifecycle.held_back,
                                      .unattended_turns = speaker->unattended_turns};
}

static const struct checkpoint_outcome *describe_outcome(const struct outcome_of_turn *outcome,
                                                         struct arena *arena)
{
    struct checkpoint_outcome described = {outcome->finish, outcome->run_seq, outcome->error,
                                           outcome->cause, outcome->code == REFUSAL_BUDGET};
    return outcome->finish ? COPY(arena, checkpoint_outcome, &described) : NULL;
}

/* Sorted, so that equal runs have equal checkpoints. */
static struct texts sorted_keys(GHashTable *table, struct arena *arena)
{
    const char **texts = arena_new(arena, const char *, g_hash_table_size(table));
    g_autoptr(GList) keys = g_list_sort(g_hash_table_get_keys(table), (GCompareFunc)g_strcmp0);
    size_t count = 0;
    for (const GList *link = keys; link; link = link->next)
        texts[count++] = link->data;
    return (struct texts){texts, count};
}

/* The order of the affinities matters, so an agent may be listed twice. */
static struct checkpoint_agent_list describe_agents(const struct run *run, struct arena *arena)
{
    const GArray *affinities = run->leases.affinities;
    struct texts scripted = sorted_keys(run->account.script_replies, arena);
    struct checkpoint_agent *agents =
        arena_new(arena, struct checkpoint_agent, affinities->len + scripted.count);
    size_t count = 0;
    for (guint i = 0; i < affinities->len; i++) {
        struct workspace_affinity affinity =
            g_array_index(affinities, struct workspace_affinity, i);
        agents[count++] = (struct checkpoint_agent){affinity.agent->name, affinity.workspace_id};
    }
    EACH (name, scripted) {
        const int64_t *replies = g_hash_table_lookup(run->account.script_replies, *name);
        if (*replies)
            agents[count++] = (struct checkpoint_agent){*name, .script_replies = *replies};
    }
    return (struct checkpoint_agent_list){agents, count};
}

struct record_checkpoint checkpoint_describe(const struct run *run, struct arena *arena)
{
    const struct activation *speaker = checkpoint_speaker(run);
    struct checkpoint_spending spending = describe_spending(&run->account);
    struct checkpoint_timers timers = describe_timers(speaker);
    return (struct record_checkpoint){
        .turns = run_turn_count(run),
        .messages = speaker->messages.head->depth,
        .after = speaker->messages.head->id,
        .title = result_row(run, arena).task,
        .task_seq = run->checkpoints.task_seq,
        .edit_seq = run->checkpoints.edit_seq,
        .cleared_at = run->conversation.cleared_at,
        .worker = run->worker,
        .spending = COPY(arena, checkpoint_spending, &spending),
        .timers = COPY(arena, checkpoint_timers, &timers),
        .outcome = describe_outcome(&run->conversation.prompt_outcome, arena),
        .agents = describe_agents(run, arena),
        .unknown_outcomes = sorted_keys(run->approvals.unknown_outcomes, arena),
        .jobs = speaker->jobs.started,
        .briefing = speaker->briefing,
        .session_id = run->conversation.session_id,
        .in_session = speaker->session_id != NULL};
}

bool apply_checkpoint(const struct change *change)
{
    struct run *run = change->run;
    if (!activation_is_speaker(change->activation) || run_has_actors_at_work(run))
        return false;
    struct checkpoint_mark *mark = arena_new(run->arena, struct checkpoint_mark, 1);
    *mark = (struct checkpoint_mark){change->record->seq, change->record->run_seq,
                                     run->checkpoints.latest};
    run->checkpoints.latest = mark;
    g_hash_table_remove_all(run->account.calls);
    return true;
}

/* Restoring. These borrow from a checkpoint that is in the run's arena. */

static void restore_spending(struct run_account *account, const struct checkpoint_spending *from)
{
    account->tally = (struct tally){.cost_nanousd = from->cost_nanousd,
                                    .unconfirmed_nanousd = from->unconfirmed_nanousd,
                                    .input_tokens = from->input_tokens,
                                    .cached_input_tokens = from->cached_input_tokens,
                                    .output_tokens = from->output_tokens,
                                    .unknown_costs = from->unknown_costs,
                                    .unknown_usages = from->unknown_usages};
    account->ceilings = *from->ceilings;
    account->warned = from->warned;
    account->exceeded = from->exceeded;
}

static void restore_timers(struct activation *speaker, const struct checkpoint_timers *from)
{
    speaker->timers = (struct activation_timers){.wakeup = from->wakeup,
                                                 .interval_start_ms = from->every_start,
                                                 .interval_fired_ms = from->every_fired,
                                                 .interval_due_ms = from->every_due};
    speaker->unattended_turns = from->unattended_turns;
    speaker->run->lifecycle.holds_back_after_turn = from->once;
    speaker->run->lifecycle.held_back = from->held_back;
    speaker->run->background.had_timers = from->wakeup || from->every_due;
}

static struct outcome_of_turn restore_outcome(const struct checkpoint_outcome *from)
{
    if (!from)
        return (struct outcome_of_turn){0};
    return (struct outcome_of_turn){.finish = from->finish,
                                    .error = from->error,
                                    .run_seq = from->run_seq,
                                    .cause = from->cause,
                                    .failed = from->finish == FINISH_ERROR || from->unaffordable,
                                    .code = from->unaffordable ? REFUSAL_BUDGET : REFUSAL_OTHER};
}

/* False for the workspace of an agent that an edit has removed, whose definition is not at hand. */
static bool restore_agent(struct run *run, const struct checkpoint_agent *from)
{
    if (from->script_replies)
        g_hash_table_insert(
            run->account.script_replies, (char *)from->name,
            arena_bytes(run->arena, &from->script_replies, sizeof from->script_replies));
    if (!from->workspace_id)
        return true;
    struct workspace_affinity affinity = {pipeline_agent(run->pipeline, from->name),
                                          from->workspace_id};
    g_array_append_val(run->leases.affinities, affinity);
    return affinity.agent != NULL;
}

/* The message directly follows the root. */
static const struct message *add_message(struct run *run, struct message value)
{
    struct message *message = arena_new(run->arena, struct message, 1);
    *message = value;
    message->parent = message->root = run->conversation.task;
    g_hash_table_insert(run->conversation.messages, &message->id, message);
    return message;
}

static void restore_messages(struct activation *speaker, const struct record_checkpoint *from,
                             const struct record *task)
{
    struct run *run = speaker->run;
    if (from->task_seq) {
        const struct record_prompt *prompt = COPY(run->arena, record_prompt, &task->prompt);
        speaker->messages.task =
            add_message(run, (struct message){.id = task->run_seq,
                                              .depth = 1,
                                              .text = prompt->text,
                                              .source = prompt->source,
                                              .addressee = speaker,
                                              .attachments = prompt->attachments});
    }
    /* One empty message stands for all that is skipped. */
    if (from->messages)
        speaker->messages.head = run->conversation.latest = add_message(
            run, (struct message){.id = from->after, .depth = from->messages, .text = ""});
}

bool checkpoint_restore(struct run *run, const struct checkpoint_source *source)
{
    const struct record *record = &source->checkpoint;
    if (record->type != RECORD_CHECKPOINT)
        return false;
    const struct record_checkpoint *from = COPY(run->arena, record_checkpoint, &record->checkpoint);
    if ((from->task_seq && source->task.type != RECORD_PROMPT) ||
        (from->edit_seq &&
         (source->edit.type != RECORD_RUN_RESUMED || !source->edit.run_resumed.pipeline)))
        return false;
    if (from->edit_seq)
        run_take_edit(run, &source->edit);
    /* The first record may have queued a notification, which was delivered long ago. */
    g_ptr_array_set_size(run->background.activations, 0);
    g_hash_table_remove_all(run->flow.activations);
    struct activation *speaker =
        run_activation(run, "", pipeline_agent(run->pipeline, run->pipeline->flow->agent));
    if (!(speaker->agent = pipeline_agent(run->pipeline, record->agent)))
        return false;
    EACH (agent, from->agents)
        if (!restore_agent(run, agent))
            return false;
    EACH (digest, from->unknown_outcomes)
        g_hash_table_add(run->approvals.unknown_outcomes, (char *)*digest);
    restore_spending(&run->account, from->spending);
    restore_timers(speaker, from->timers);
    restore_messages(speaker, from, &source->task);
    speaker->jobs.started = from->jobs;
    speaker->briefing = from->briefing;
    speaker->session_id = from->in_session ? from->session_id : NULL;
    run->worker = from->worker;
    run->conversation.title = from->title;
    run->conversation.cleared_at = from->cleared_at;
    run->conversation.session_id = from->session_id;
    run->conversation.prompt_outcome = restore_outcome(from->outcome);
    run->checkpoints.task_seq = from->task_seq;
    run->skipped = (struct run_skipped){record->run_seq, from->turns, from->messages,
                                        *COPY(run->arena, checkpoint_fact, &source->chosen)};
    run->run_seq = record->run_seq - 1;
    return run_apply(run, record, &(struct error){0}) == 0;
}

bool checkpoint_covers_transcript(const struct run *run)
{
    const struct checkpoint_fact *chosen = &run->skipped.chosen;
    return !run->skipped.run_seq ||
           (run->edited_at <= chosen->chosen_at &&
            g_str_equal(checkpoint_speaker(run)->agent->name, chosen->agent));
}

bool checkpoint_skipped_lease(const struct run *run, int64_t epoch)
{
    return epoch && epoch < run->skipped.run_seq;
}
