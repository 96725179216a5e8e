/* delegation.h - the tool calls that the broker carries out itself: giving a task to a delegate,
 * and handing over to another agent. */
#ifndef BROKER_CORE_HANDLERS_DELEGATION_H
#define BROKER_CORE_HANDLERS_DELEGATION_H
#include "broker/core/state/context.h"

/* Why the turn may not make that delegation, in words for the model; or NULL. */
const char *delegation_obstacle(const struct turn *turn, const struct action *action,
                                struct arena *arena);
/* Gives the delegate its task, for an action whose intent has just been recorded. */
void delegation_start(struct core *core, const struct turn *turn, size_t index);

/* The result of a call to a handoff's tool, which ends the turn. */
const struct action_result *delegation_handoff_result(const struct tool *tool, struct arena *arena);
/* How a turn ends whose actor says that it is done. If its last step handed over, that is a
 * handoff, or a loop if the two agents keep passing the same prompt back and forth. */
struct record_turn_finished delegation_ending(const struct turn *turn,
                                              struct record_turn_finished end, struct arena *arena);
#endif
