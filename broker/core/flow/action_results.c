#include "broker/core/flow/action_results.h"

#include "common/pipeline/gate.h"
#include "common/pipeline/prompts.h"

static void record_result(struct core *core, struct lease *lease, int64_t report,
                          const char *call_id, const char *tool, const struct action_result *result)
{
    core_emit_on(core, lease, report,
                 (struct record){.type = RECORD_TOOL_FINISHED,
                                 .tool_finished = {call_id, tool, result->outcome, result->output,
                                                   result->done, result->duration_ms,
                                                   .attachments = result->attachments}});
}

void actions_finish(struct core *core, struct lease *lease, int64_t report,
                    const struct action_result *result)
{
    const struct action *action = turn_next_action(lease->turn);
    if (action)
        record_result(core, lease, report, action->id, action->tool, result);
}

void actions_observe(struct core *core, struct lease *lease, int64_t report,
                     const struct foreign_call *call)
{
    if (call->result)
        record_result(core, lease, report, call->call_id, call->tool, call->result);
    else
        core_emit_on(core, lease, report,
                     (struct record){.type = RECORD_TOOL_STARTED,
                                     .tool_started = {call->call_id, call->tool, call->arguments}});
}

void actions_abandon(struct core *core, struct turn *turn)
{
    while (turn_next_action(turn)) {
        enum outcome outcome = turn->progress.open_intent ? OUTCOME_UNKNOWN : OUTCOME_DENIED;
        g_autofree char *output =
            g_strconcat(outcome_opening(outcome), prompt_for_denial(DENIAL_TURN_ENDED), NULL);
        actions_finish(core, turn->lease, 0, &(struct action_result){outcome, output});
    }
}
