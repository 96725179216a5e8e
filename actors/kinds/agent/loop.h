/* loop.h - the one step loop: decide, execute each action, look for a loop, and again. */
#ifndef ACTORS_KINDS_AGENT_LOOP_H
#define ACTORS_KINDS_AGENT_LOOP_H
#include "actors/kinds/agent/agent_ops.h"
#include "actors/runtime/lease.h"

/* How the turn ended, or NULL if the broker wanted the lease back first. */
const struct turn_end *loop_run(struct lease *lease, const struct agent_ops *ops);
#endif
