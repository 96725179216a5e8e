/* actions.h - the exchange around everything that has effects: intent, then result. */
#ifndef BROKER_CORE_ACTIONS_H
#define BROKER_CORE_ACTIONS_H
#include "broker/core/state.h"

/* Leave to run the turn's command or its next action; or the result to give in its place; or
 * `pending`, while a person is asked. Asked again before a result, it gives the same answer. */
struct msg_proceed actions_intend(struct core *core, struct lease *lease, int64_t report,
                                  struct arena *arena);
/* The same, for a call that Claude Code wants to make. */
struct msg_proceed actions_permit(struct core *core, struct lease *lease, int64_t report,
                                  const struct foreign_call *call, struct arena *arena);

/* Records the result of the next action. */
void actions_finish(struct core *core, struct lease *lease, int64_t report,
                    const struct action_result *result);
/* Records a call that Claude Code has begun unasked, or with a result, has ended. */
void actions_observe(struct core *core, struct lease *lease, int64_t report,
                     const struct foreign_call *call);
/* Gives a result to each action that has none, for a turn that will not go on. */
void actions_abandon(struct core *core, struct turn *turn);
#endif
