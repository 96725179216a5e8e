/* assign.h - starting the turns that can start, and telling their actors. */
#ifndef BROKER_CORE_FLOW_ASSIGN_H
#define BROKER_CORE_FLOW_ASSIGN_H
#include "broker/core/state/context.h"

/* Gives out the free slots, and sends each new lease's assignment. Where the broker can tell the
 * size of the turn's first model call, it reserves that too, which saves the actor from asking and
 * the turn from waiting for a second commit. */
void flow_assign_turns(struct core *core);
#endif
