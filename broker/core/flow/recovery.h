/* recovery.h - what happens to runs when a process dies: an actor, a worker, or the broker. */
#ifndef BROKER_CORE_FLOW_RECOVERY_H
#define BROKER_CORE_FLOW_RECOVERY_H
#include "broker/core/scheduler/actor_pool.h"

/* Records the death, if the actor had work, and removes it from the pool. Its turn is then given to
 * another. */
void recovery_lose_actor(struct core *core, struct actor *actor, const char *cause);
/* Ends the leases on a worker and removes it. A private worker has its command's keys, so its runs
 * pause; a fleet's runs find another. */
void recovery_lose_worker(struct core *core, struct worker *worker, const char *cause);

/* Gives up on each worker that is known to be gone. */
void recovery_check_workers(struct core *core);
/* Gives up on the workers that have been silent for too long, and on stuck external actors. */
void recovery_tick(struct core *core);

/* For a broker that is starting: takes up the runs that the index shows as active. */
void recovery_start(struct core *core);
#endif
