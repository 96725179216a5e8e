#include "broker/core/flow/action_results.h"

#include "common/pipeline/gate.h"
#include "common/pipeline/prompts.h"

static void record_result(struct core *core, struct lease *lease, int64_t report,
                          struct record_tool_finished which, const struct action_result *result)
{
    core_emit_on(core, lease, report,
                 (struct record){.type = RECORD_TOOL_FINISHED,
                                 .tool_finished = {
                                     which.call_id, which.tool, result->outcome, result->output,
                                     result->done, result->duration_ms,
                                     .attachments = result->attachments, .action = which.action}});
}

void actions_finish_at(struct core *core, struct lease *lease, int64_t report, size_t index,
                       const struct action_result *result)
{
    const struct action *action = &lease->turn->progress.decision->actions.items[index];
    record_result(
        core, lease, report,
        (struct record_tool_finished){action->id, action->tool, .action = (int64_t)index + 1},
        result);
}

void actions_finish(struct core *core, struct lease *lease, int64_t report,
                    const struct action_result *result)
{
    if (turn_next_action(lease->turn))
        actions_finish_at(core, lease, report, lease->turn->progress.results, result);
}

void actions_observe(struct core *core, struct lease *lease, int64_t report,
                     const struct foreign_call *call)
{
    if (call->result)
        record_result(core, lease, report, (struct record_tool_finished){call->call_id, call->tool},
                      call->result);
    else
        core_emit_on(core, lease, report,
                     (struct record){.type = RECORD_TOOL_STARTED,
                                     .tool_started = {call->call_id, call->tool, call->arguments}});
}

void actions_abandon(struct core *core, struct turn *turn)
{
    while (turn_next_action(turn)) {
        enum outcome outcome = turn_next_state(turn)->intent ? OUTCOME_UNKNOWN : OUTCOME_DENIED;
        g_autofree char *output =
            g_strconcat(outcome_opening(outcome), prompt_for_denial(DENIAL_TURN_ENDED), NULL);
        actions_finish(core, turn->lease, 0, &(struct action_result){outcome, output});
    }
}
