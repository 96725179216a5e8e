/* actions.h - an actor asks before it does anything that has effects. Its intent is checked against
 * the gates and journaled, and only then may it go ahead. */
#ifndef BROKER_CORE_HANDLERS_ACTIONS_H
#define BROKER_CORE_HANDLERS_ACTIONS_H
#include "broker/core/state/context.h"

/* Asks permission to run the turn's command or its next tool call. The answer is a grant; or a
 * result to report in place of running it; or `pending`, while a person is asked or a delegate
 * works. Until a result is reported, asking again gives the same answer. */
struct msg_proceed actions_intend(struct core *core, struct lease *lease, int64_t report,
                                  int64_t number, struct arena *arena);
/* The same, for a tool call that Claude Code wants to make. */
struct msg_proceed actions_permit(struct core *core, struct lease *lease, int64_t report,
                                  const struct foreign_call *call, struct arena *arena);
#endif
