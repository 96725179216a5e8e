/* actions.h - the exchange around everything that has effects: intent, then result. */
#ifndef BROKER_CORE_ACTIONS_H
#define BROKER_CORE_ACTIONS_H
#include "broker/core/state.h"

/* Leave to run the turn's command or its next action, or else the result to give in its place.
 * Asked again before a result, it gives the same answer. */
struct msg_proceed actions_intend(struct core *core, struct lease *lease, int64_t report,
                                  struct arena *arena);

/* Records the result of the next action. */
void actions_finish(struct core *core, struct lease *lease, int64_t report,
                    const struct action_result *result);
#endif
