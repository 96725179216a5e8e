/* scheduler.h - the layer that decides which actor, on which worker, takes each turn.
 *
 * The flow asks for an actor with leases_request. The activation waits in a ready queue until
 * leases_flush finds a worker with room, and then gets an idle actor from the pool or a new one. */
#ifndef BROKER_CORE_SCHEDULER_SCHEDULER_H
#define BROKER_CORE_SCHEDULER_SCHEDULER_H
#include "broker/core/state/context.h"

struct scheduler *scheduler_create(void);
void scheduler_destroy(struct scheduler *scheduler);

/* Dismisses the workers that stayed only for runs which no longer need them. Call it once the index
 * is up to date. */
void scheduler_dismiss_unneeded(struct core *core);
/* Nudges each actor that has a lease in a run whose id starts so. */
void scheduler_nudge_runs(struct core *core, const char *id_prefix);

/* Fills in `workers` and `actors`, in the arena. */
void scheduler_describe(const struct core *core, struct msg_state *state, struct arena *arena);
/* Over all workers. */
int64_t scheduler_busy_slots(const struct core *core);
#endif
