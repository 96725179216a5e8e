/* worker_match.h - which workers can take an activation, and why none can. */
#ifndef BROKER_CORE_SCHEDULER_WORKER_MATCH_H
#define BROKER_CORE_SCHEDULER_WORKER_MATCH_H
#include "broker/core/scheduler/workers.h"

/* The same text for activations that need the same of a worker. Caller frees. */
char *worker_match_key(const struct core *core, const struct activation *activation);
/* Of the workers that are fit for the activation, the one with the most room. NULL if all are full.
 */
struct worker *worker_match_choose(const struct core *core, const struct activation *activation);
/* True if any worker has a free slot. */
bool worker_match_any_room(const struct core *core);
struct obstacle {
    const char *text;
    const struct cause *cause;
};

/* Why no worker can take one of the run's turns, in the arena. Empty if one can, or none waits. */
struct obstacle worker_match_obstacle(const struct core *core, const struct run *run,
                                      struct arena *arena);
#endif
