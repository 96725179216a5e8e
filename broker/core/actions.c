#include "broker/core/actions.h"

#include "common/gate.h"

static struct msg_proceed instead(enum outcome outcome, const char *why, struct arena *arena)
{
    return (struct msg_proceed){
        .instead = COPY(arena, action_result, (&(struct action_result){outcome, why}))};
}

static bool is_in_doubt(const struct run *run, const struct action *action)
{
    return action->digest && g_hash_table_contains(run->doubts, action->digest);
}

static struct msg_proceed intend_action(struct core *core, struct lease *lease, int64_t report,
                                        struct arena *arena)
{
    const struct turn *turn = lease->turn;
    const struct agent *agent = turn->activation->agent;
    const struct action *action = turn_next_action(turn);
    if (!action || action->fault)
        return instead(OUTCOME_FAILED, "There is nothing to run.", arena);
    int64_t intent = turn->progress.open_intent;
    if (intent > lease->epoch)
        return (struct msg_proceed){intent, action->arguments};
    if (intent && !gate_may_repeat(agent, action))
        return instead(OUTCOME_UNKNOWN, "The process that was running this call died.", arena);
    enum gate gate = gate_of(agent, action);
    if (gate == GATE_DENY)
        return instead(OUTCOME_DENIED, "The pipeline forbids this tool.", arena);
    if (gate == GATE_ASK || is_in_doubt(turn->activation->run, action))
        return instead(OUTCOME_DENIED, "This call needs a person's approval.", arena);
    intent = core_emit_on(
        core, lease, report,
        (struct record){.type = RECORD_TOOL_STARTED,
                        .tool_started = {action->id, action->tool, action->arguments}});
    return (struct msg_proceed){intent, action->arguments};
}

struct msg_proceed actions_intend(struct core *core, struct lease *lease, int64_t report,
                                  struct arena *arena)
{
    if (!lease->turn->activation->agent->command)
        return intend_action(core, lease, report, arena);
    /* An intent from before this lease was for an earlier attempt. */
    if (lease->turn->progress.open_intent < lease->epoch)
        core_emit_on(core, lease, report, (struct record){.type = RECORD_COMMAND_STARTED});
    return (struct msg_proceed){lease->turn->progress.open_intent};
}

void actions_finish(struct core *core, struct lease *lease, int64_t report,
                    const struct action_result *result)
{
    const struct action *action = turn_next_action(lease->turn);
    if (action)
        core_emit_on(
            core, lease, report,
            (struct record){.type = RECORD_TOOL_FINISHED,
                            .tool_finished = {action->id, action->tool, result->outcome,
                                              result->output, result->done, result->duration_ms}});
}
