/* leases.h - giving activations to actors, and taking them back. */
#ifndef BROKER_CORE_SCHEDULER_LEASES_H
#define BROKER_CORE_SCHEDULER_LEASES_H
#include "broker/core/scheduler/actor_pool.h"

/* Queues the activation for an actor, unless it is scheduled already. Its run must have a worker.
 */
void leases_request(struct core *core, struct activation *activation, bool is_urgent);
/* Gives out the free slots. This is where a turn starts. */
void leases_flush(struct core *core);
/* Takes an actor that has been given a lease in this batch, or NULL. The caller must send it its
 * assignment. */
struct actor *leases_next_new(struct core *core);
/* For an activation that holds no lease: frees its actor, or takes it out of its ready queue. */
void leases_vacate(struct core *core, struct activation *activation);
/* Tells the actor that holds the activation's lease to let go. */
void leases_halt(struct core *core, struct activation *activation);
/* True unless the lease has ended, or its actor has been told to let go. */
bool lease_may_begin_work(const struct lease *lease);

/* For an activation whose lease is held. While it has a pending approval, its actor takes no slot
 * and its time limit stands still. Returns whether that is so now. */
bool leases_track_approval_wait(struct core *core, struct activation *activation);

/* An actor has said that it is there. It gets its lease, its last order again, or a dismissal. */
void leases_greet(struct core *core, const char *peer, const struct msg *hello);
/* Puts the actors that hold a replayed run's leases back into the pool. */
void leases_adopt(struct core *core, struct run *run);

/* Gives the run another private worker. It must hold no lease of a turn or a job. */
void leases_move_run(struct core *core, struct run *run, const char *id);
/* Frees the run's idle actors and takes it out of the ready queues, as it is leaving its worker. */
void leases_leave_worker(struct core *core, struct run *run);
#endif
