/* scheduler_state.h - the scheduler's tables. None is journaled: after a restart they are rebuilt
 * from the runs' leases and the workers' heartbeats. */
#ifndef BROKER_CORE_SCHEDULER_SCHEDULER_STATE_H
#define BROKER_CORE_SCHEDULER_SCHEDULER_STATE_H
#include "broker/core/state/context.h"

struct scheduler {
    GHashTable *workers, *actors; /* by id */
    GHashTable *parked;           /* actors, by the run and activation that they are kept for */
    GHashTable *queues;           /* struct ready_queue, by what its activations need of a worker */
    GQueue round_robin;           /* the same queues, in the order that they are served */
    GQueue new_leases;            /* actors whose assignment is still to be sent */
    int64_t last_worker_number;
};
#endif
