/* apply_actions.c - the intent and the result of each tool call. */
#include "broker/core/state/change.h"

#include "common/pipeline/gate.h"
#include "common/pipeline/kinds.h"
#include "common/pipeline/pipeline.h"

/* The index of the action that a record names, or -1 if there is none without a result. */
static ssize_t index_of(const struct progress *progress, int64_t number)
{
    size_t index = number ? (size_t)number - 1 : progress->results;
    bool is_open = progress->decision && index < progress->decision->actions.count &&
                   !progress->actions[index].result;
    return is_open ? (ssize_t)index : -1;
}

bool apply_tool_started(const struct change *change)
{
    struct turn *turn = change->turn;
    const struct agent *agent = change->activation->agent;
    const struct record_tool_started *start = &change->record->tool_started;
    turn->began_tool = true;
    if (kind_of(agent)->runs_own_tools) {
        if (turn->permit && g_str_equal(turn->permit->request->call_id, start->call_id))
            turn->permit = NULL;
        change->lease->permit_report = change->record->report;
        turn->permitted_arguments = arena_text(change->run->arena, start->arguments);
        return true;
    }
    ssize_t index = index_of(&turn->progress, start->action);
    if (index < 0)
        return false;
    const struct action *action = &turn->progress.decision->actions.items[index];
    const struct tool *tool = action_tool(agent, action);
    if (tool && tool_uses_files(tool))
        activation_set_affinity(change->activation, change->lease->workspace_id);
    if (action->digest)
        g_hash_table_remove(change->run->approvals.unknown_outcomes, action->digest);
    turn->progress.actions[index] =
        (struct action_state){.question = turn->progress.actions[index].question,
                              .intent = change->record->run_seq,
                              .arguments = g_str_equal(start->arguments, action->arguments)
                                               ? action->arguments
                                               : arena_text(change->run->arena, start->arguments)};
    return true;
}

/* A result that comes early waits for those of the actions before it. */
static void enter_results(const struct change *change)
{
    struct turn *turn = change->turn;
    for (const struct action_state *next; (next = turn_next_state(turn)) && next->result;) {
        ((struct entry *)next->result)->id = change->record->run_seq;
        g_ptr_array_add(turn->entries, (struct entry *)next->result);
        turn->progress.results++;
    }
}

bool apply_tool_finished(const struct change *change)
{
    const struct record_tool_finished *result = &change->record->tool_finished;
    const struct agent *agent = change->activation->agent;
    const struct progress *progress = &change->turn->progress;
    ssize_t index = index_of(progress, result->action);
    if (index < 0)
        return kind_of(agent)->runs_own_tools;
    const struct action *action = &progress->decision->actions.items[index];
    struct action_state *state = &progress->actions[index];
    if (result->outcome == OUTCOME_UNKNOWN && action->digest && !gate_may_repeat(agent, action))
        g_hash_table_add(change->run->approvals.unknown_outcomes, (char *)action->digest);
    if (state->child)
        activation_close(state->child);
    struct entry entry = {.role = ROLE_TOOL,
                          .text = result->output,
                          .attachments = result->attachments,
                          .call_id = action->id,
                          .is_error = result->outcome != OUTCOME_OK,
                          .done = result->done};
    state->result = COPY(change->run->arena, entry, &entry);
    change->activation->trouble.deaths = 0;
    enter_results(change);
    return true;
}
