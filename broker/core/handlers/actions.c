#include "broker/core/handlers/actions.h"

#include "broker/core/flow/approval_requests.h"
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
    return could_run(agent, action) && (agent->plan || gate_of(agent, action) == GATE_ASK ||
                                        had_unknown_outcome(activation->run, action));
}

static struct approval *approval_of(const struct progress *progress, size_t index)
{
    return progress->approvals ? progress->approvals[index] : NULL;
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
    for (size_t i = progress->results; i < actions.count && !approval_of(progress, i); i++) {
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
        if (!approval_of(progress, i) && needs_approval(activation, action))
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

/* Commits the intent, which uses the approval up, unless a person has said no. */
static struct msg_proceed begin(struct core *core, struct lease *lease, int64_t report,
                                const struct action *action, const struct approval *approval,
                                struct arena *arena)
{
    const struct record_approval_answered *answer = approval ? approval->answer : NULL;
    if (approval && !answer)
        return instead(OUTCOME_DENIED, prompt_for_denial(DENIAL_WITHDRAWN), arena);
    if (answer && answer->verdict != VERDICT_APPROVE)
        return instead(OUTCOME_DENIED,
                       prompt_for_rejection(approval->request->kind, answer->text, arena), arena);
    const char *arguments = answer && answer->arguments ? answer->arguments : action->arguments;
    int64_t intent =
        core_emit_on(core, lease, report,
                     (struct record){.type = RECORD_TOOL_STARTED,
                                     .tool_started = {action->id, action->tool, arguments}});
    return (struct msg_proceed){.call = intent, .arguments = arguments};
}

static struct msg_proceed intend_action(struct core *core, struct lease *lease, int64_t report,
                                        struct arena *arena)
{
    const struct progress *progress = &lease->turn->progress;
    const struct activation *activation = lease->turn->activation;
    const struct agent *agent = activation->agent;
    const struct action *action = turn_next_action(lease->turn);
    if (!action || action->fault)
        return instead(OUTCOME_FAILED, prompt_for_denial(DENIAL_NO_ACTION), arena);
    if (progress->open_intent > lease->epoch)
        return (struct msg_proceed){.call = progress->open_intent,
                                    .arguments = progress->arguments};
    if (progress->open_intent && !gate_may_repeat(agent, action))
        return instead(OUTCOME_UNKNOWN, prompt_for_denial(DENIAL_ACTOR_DIED), arena);
    if (gate_of(agent, action) == GATE_DENY)
        return instead(OUTCOME_DENIED, prompt_for_denial(DENIAL_FORBIDDEN), arena);
    if (!approval_of(progress, progress->results) && needs_approval(activation, action)) {
        if (agent->plan)
            ask_for_plan(core, lease, report, arena);
        else
            ask_for_calls(core, lease, report);
    }
    if (activation->pending_approvals)
        return (struct msg_proceed){.pending = true};
    return begin(core, lease, report, action, approval_of(progress, progress->results), arena);
}

struct msg_proceed actions_intend(struct core *core, struct lease *lease, int64_t report,
                                  struct arena *arena)
{
    const struct agent *agent = lease->turn->activation->agent;
    if (!kind_of(agent)->turn_is_effect || lease->turn->progress.decision)
        return intend_action(core, lease, report, arena);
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
        return (struct msg_proceed){.arguments = turn->progress.arguments};
    if (gate == GATE_ALLOW)
        return begin(core, lease, report, &action, NULL, arena);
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
    return begin(core, lease, report, &action, turn->permit, arena);
}
