#include "broker/core/handlers/actions.h"

#include "broker/core/flow/approval_requests.h"
#include "broker/core/handlers/delegation.h"
#include "broker/core/handlers/questions.h"
#include "common/base/limits.h"
#include "common/pipeline/builtin_tools.h"
#include "common/pipeline/gate.h"
#include "common/pipeline/kinds.h"
#include "common/pipeline/prompts.h"

#define UNKNOWN_OUTCOME_CAUTION "The same call was begun before, and may have had effects."

static struct msg_proceed instead(enum outcome outcome, const char *why, struct arena *arena)
{
    return (struct msg_proceed){
        .instead = COPY(arena, action_result, (&(struct action_result){outcome, why}))};
}

static bool had_unknown_outcome(const struct run *run, const struct action *action)
{
    return action->digest && g_hash_table_contains(run->approvals.unknown_outcomes, action->digest);
}

static bool could_run(const struct agent *agent, const struct action *action)
{
    return !action->fault && gate_of(agent, action) != GATE_DENY;
}

static bool needs_approval(const struct activation *activation, const struct action *action)
{
    const struct agent *agent = activation->agent;
    /* A replay runs nothing, and its recorded results say what a person answered. */
    return !activation->run->replay && could_run(agent, action) &&
           (agent->plan || gate_of(agent, action) == GATE_ASK ||
            had_unknown_outcome(activation->run, action));
}

static void ask_for_plan(struct core *core, const struct lease *lease, int64_t report,
                         struct arena *arena)
{
    const struct activation *activation = lease->turn->activation;
    const struct progress *progress = &lease->turn->progress;
    struct action_list actions = progress->decision->actions;
    struct planned_call *calls = arena_new(arena, struct planned_call, actions.count);
    struct record_approval_requested request = {
        .kind = APPROVAL_PLAN, .calls.items = calls, .first = (int64_t)progress->results};
    for (size_t i = progress->results; i < actions.count && !progress->actions[i].approval; i++) {
        const struct action *action = &actions.items[i];
        request.count++;
        if (could_run(activation->agent, action))
            calls[request.calls.count++] =
                (struct planned_call){action->id, action->tool, action->arguments};
        if (had_unknown_outcome(activation->run, action))
            request.caution = UNKNOWN_OUTCOME_CAUTION;
    }
    approvals_request(core, lease, report, request);
}

/* All of a step's requests are made at once, so that a person is needed only once. */
static void ask_for_calls(struct core *core, const struct lease *lease, int64_t report)
{
    const struct activation *activation = lease->turn->activation;
    const struct progress *progress = &lease->turn->progress;
    for (size_t i = progress->results; i < progress->decision->actions.count; i++) {
        const struct action *action = &progress->decision->actions.items[i];
        if (!progress->actions[i].approval && !progress->actions[i].result &&
            !progress->actions[i].child && needs_approval(activation, action))
            approvals_request(core, lease, report,
                              (struct record_approval_requested){
                                  .kind = APPROVAL_TOOL,
                                  .call_id = action->id,
                                  .tool = action->tool,
                                  .arguments = action->arguments,
                                  .caution = had_unknown_outcome(activation->run, action)
                                                 ? UNKNOWN_OUTCOME_CAUTION
                                                 : NULL,
                                  .first = (int64_t)i,
                                  .count = 1});
    }
}

/* In a replay, the recorded result has the answer. */
static bool asks_person(const struct activation *activation, const struct action *action)
{
    const struct tool *tool = action_tool(activation->agent, action);
    return !activation->run->replay && tool && tool_has_trait(tool, TOOL_ASKS_PERSON);
}

static bool is_approved(const struct approval *approval)
{
    return approval->answer && approval->answer->verdict == VERDICT_APPROVE;
}

/* A step's questions are put together too. One that is part of a plan waits for its approval. */
static void ask_questions(struct core *core, const struct lease *lease, int64_t report)
{
    const struct activation *activation = lease->turn->activation;
    const struct progress *progress = &lease->turn->progress;
    for (size_t i = progress->results; i < progress->decision->actions.count; i++) {
        const struct action *action = &progress->decision->actions.items[i];
        const struct action_state *state = &progress->actions[i];
        if (asks_person(activation, action) && could_run(activation->agent, action) &&
            !state->question && !state->result &&
            (state->approval ? is_approved(state->approval) : !needs_approval(activation, action)))
            questions_ask(core, lease, report, i);
    }
}

/* Commits the intent, which uses the approval up, unless a person has said no. `number` is as in
 * the record. */
static struct msg_proceed begin(struct core *core, struct lease *lease, int64_t report,
                                const struct action *action, int64_t number,
                                const struct approval *approval, struct arena *arena)
{
    const struct record_approval_answered *answer = approval ? approval->answer : NULL;
    if (approval && !answer)
        return instead(OUTCOME_DENIED, prompt_for_denial(DENIAL_WITHDRAWN), arena);
    if (answer && answer->verdict != VERDICT_APPROVE)
        return instead(OUTCOME_DENIED,
                       prompt_for_rejection(approval->request->kind, answer->text, arena), arena);
    const char *arguments = answer && answer->arguments ? answer->arguments : action->arguments;
    int64_t intent = core_emit_on(
        core, lease, report,
        (struct record){.type = RECORD_TOOL_STARTED,
                        .tool_started = {action->id, action->tool, arguments, .action = number}});
    return (struct msg_proceed){.call = intent, .arguments = arguments};
}

static struct msg_proceed answer_of(const struct action_state *state, struct arena *arena)
{
    struct action_result result = questions_result(state->question, arena);
    return instead(result.outcome, result.output, arena);
}

/* Begins one action of the latest decision, or says why it does not run now. */
static struct msg_proceed intend_at(struct core *core, struct lease *lease, int64_t report,
                                    size_t index, struct arena *arena)
{
    struct turn *turn = lease->turn;
    const struct activation *activation = turn->activation;
    const struct agent *agent = activation->agent;
    const struct action *action = &turn->progress.decision->actions.items[index];
    const struct action_state *state = &turn->progress.actions[index];
    const struct tool *tool = action_tool(agent, action);
    bool delegates = tool && tool->kind == TOOL_DELEGATE;
    if (action->fault)
        return instead(OUTCOME_FAILED, prompt_for_denial(DENIAL_NO_ACTION), arena);
    if (state->child)
        return (struct msg_proceed){.pending = true};
    if (state->intent && asks_person(activation, action))
        return answer_of(state, arena);
    if (state->intent > lease->epoch)
        return (struct msg_proceed){.call = state->intent, .arguments = state->arguments};
    if (state->intent && !gate_may_repeat(agent, action))
        return instead(OUTCOME_UNKNOWN, prompt_for_denial(DENIAL_ACTOR_DIED), arena);
    if (gate_of(agent, action) == GATE_DENY)
        return instead(OUTCOME_DENIED, prompt_for_denial(DENIAL_FORBIDDEN), arena);
    const char *obstacle = delegates ? delegation_obstacle(turn, action, arena) : NULL;
    if (obstacle)
        return instead(OUTCOME_DENIED, obstacle, arena);
    bool lacks_approval = !state->approval && needs_approval(activation, action);
    if (lacks_approval || asks_person(activation, action)) {
        if (!agent->plan)
            ask_for_calls(core, lease, report);
        else if (lacks_approval)
            ask_for_plan(core, lease, report, arena);
        ask_questions(core, lease, report);
    }
    if (activation->pending_approvals)
        return (struct msg_proceed){.pending = true};
    bool is_refused = state->approval && !is_approved(state->approval);
    if (tool && tool->kind == TOOL_HANDOFF && !is_refused)
        return (struct msg_proceed){.instead = delegation_handoff_result(tool, arena)};
    struct msg_proceed grant =
        begin(core, lease, report, action, (int64_t)index + 1, state->approval, arena);
    if (!grant.instead && asks_person(activation, action))
        return answer_of(state, arena);
    if (!delegates || grant.instead)
        return grant;
    delegation_start(core, turn, index);
    return (struct msg_proceed){.pending = true};
}

/* True if the action can begin with no question to a person, and with no refusal. */
static bool is_ready(const struct lease *lease, size_t index)
{
    const struct activation *activation = lease->turn->activation;
    const struct action *action = &lease->turn->progress.decision->actions.items[index];
    const struct action_state *state = &lease->turn->progress.actions[index];
    return !state->result && !activation->pending_approvals &&
           (state->approval || state->intent > lease->epoch || !needs_approval(activation, action));
}

/* Begins the neighbours that can run at the same time as the action at `first`, whose own answer is
 * given. One commit then holds all of their intents. A neighbour that is not begun here is asked
 * for in its turn. */
static struct msg_proceed begin_neighbours(struct core *core, struct lease *lease, int64_t report,
                                           size_t first, struct msg_proceed answer,
                                           struct arena *arena)
{
    struct action_list actions = lease->turn->progress.decision->actions;
    struct action_grant *grants = arena_new(arena, struct action_grant, ACTIONS_AT_ONCE_MAX);
    size_t count = 0, end = MIN(actions.count, first + ACTIONS_AT_ONCE_MAX);
    for (size_t i = first;
         i < end && action_is_concurrent(lease->turn->activation->agent, &actions.items[i]); i++) {
        if (i > first && !is_ready(lease, i))
            continue;
        struct msg_proceed own = i == first ? answer : intend_at(core, lease, report, i, arena);
        if (own.arguments)
            grants[count++] = (struct action_grant){(int64_t)i + 1, own.arguments};
    }
    return count > (answer.arguments ? 1 : 0) ? (struct msg_proceed){.together = {grants, count}}
                                              : answer;
}

static struct msg_proceed recorded(const struct entry *result, struct arena *arena)
{
    struct action_result copy = {result->is_error ? OUTCOME_FAILED : OUTCOME_OK, result->text,
                                 result->done, .attachments = result->attachments};
    return (struct msg_proceed){.instead = COPY(arena, action_result, &copy), .is_recorded = true};
}

static struct msg_proceed intend_action(struct core *core, struct lease *lease, int64_t report,
                                        int64_t number, struct arena *arena)
{
    const struct progress *progress = &lease->turn->progress;
    if (number && (size_t)number <= progress->results)
        return recorded(progress->actions[number - 1].result, arena);
    if (!turn_next_action(lease->turn))
        return instead(OUTCOME_FAILED, prompt_for_denial(DENIAL_NO_ACTION), arena);
    struct msg_proceed answer = intend_at(core, lease, report, progress->results, arena);
    return number && !answer.instead
               ? begin_neighbours(core, lease, report, progress->results, answer, arena)
               : answer;
}

struct msg_proceed actions_intend(struct core *core, struct lease *lease, int64_t report,
                                  int64_t number, struct arena *arena)
{
    const struct agent *agent = lease->turn->activation->agent;
    if (!kind_of(agent)->turn_is_effect || lease->turn->progress.decision)
        return intend_action(core, lease, report, number, arena);
    /* A notification is safe to repeat, so its intent need not be recorded. */
    if (lease->turn->activation->lease_kind == LEASE_NOTIFY)
        return (struct msg_proceed){0};
    /* An intent from before this lease was for an earlier attempt. */
    if (lease->turn->progress.open_intent < lease->epoch)
        core_emit_on(core, lease, report, (struct record){.type = RECORD_COMMAND_STARTED});
    return (struct msg_proceed){.call = lease->turn->progress.open_intent};
}

static bool is_about(const struct record_approval_requested *request,
                     const struct foreign_call *call)
{
    return g_str_equal(request->call_id, call->call_id) && g_str_equal(request->tool, call->tool) &&
           g_str_equal(request->arguments, call->arguments);
}

struct msg_proceed actions_permit(struct core *core, struct lease *lease, int64_t report,
                                  const struct foreign_call *call, struct arena *arena)
{
    const struct turn *turn = lease->turn;
    const struct action action = {call->call_id, call->tool, call->arguments};
    enum gate gate = gate_of(turn->activation->agent, &action);
    if (gate == GATE_DENY)
        return instead(OUTCOME_DENIED, prompt_for_denial(DENIAL_FORBIDDEN), arena);
    if (lease->permit_report == report)
        return (struct msg_proceed){.arguments = turn->permitted_arguments};
    if (gate == GATE_ALLOW)
        return begin(core, lease, report, &action, 0, NULL, arena);
    if (!turn->permit || !is_about(turn->permit->request, call)) {
        approvals_void(core, turn->activation->run, turn->activation);
        approvals_request(core, lease, report,
                          (struct record_approval_requested){.kind = APPROVAL_TOOL,
                                                             .call_id = call->call_id,
                                                             .tool = call->tool,
                                                             .arguments = call->arguments});
        return (struct msg_proceed){.pending = true};
    }
    if (approval_is_pending(turn->permit))
        return (struct msg_proceed){.pending = true};
    return begin(core, lease, report, &action, 0, turn->permit, arena);
}
