/* run_moves.h - takes runs off a private worker that is still alive. */
#ifndef BROKER_CORE_FLOW_RUN_MOVES_H
#define BROKER_CORE_FLOW_RUN_MOVES_H
#include "broker/core/scheduler/workers.h"

/* Leaves the run with no worker, and halts its actors. It pauses if it has work left. */
void run_moves_withdraw(struct core *core, struct run *run);
/* The same for each run that needs this worker, except those with the given ids. */
void run_moves_withdraw_all(struct core *core, const struct worker *worker, struct texts except);

/* If the worker is detached and has no actors, gives its runs to an older detached worker with the
 * same environment. It is then dismissed, so runs that only sleep need no process each. */
void run_moves_merge(struct core *core, struct worker *worker);
#endif
