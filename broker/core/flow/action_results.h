/* action_results.h - recording what came of a tool call. */
#ifndef BROKER_CORE_FLOW_ACTION_RESULTS_H
#define BROKER_CORE_FLOW_ACTION_RESULTS_H
#include "broker/core/state/context.h"

/* Records the result of that action of the turn's latest decision, which must have none. */
void actions_finish_at(struct core *core, struct lease *lease, int64_t report, size_t index,
                       const struct action_result *result);
/* The same, for the first action that has none, if there is one. */
void actions_finish(struct core *core, struct lease *lease, int64_t report,
                    const struct action_result *result);
/* Records a call that Claude Code has begun without asking, or with a result has ended. */
void actions_observe(struct core *core, struct lease *lease, int64_t report,
                     const struct foreign_call *call);
/* Gives a result to each action that has none, for a turn that will not go on. */
void actions_abandon(struct core *core, struct turn *turn);
#endif
