/* placement.h - which actor, on which worker, takes each turn. None of this is journaled: after a
 * restart it is rebuilt from the leases. */
#ifndef BROKER_CORE_PLACEMENT_H
#define BROKER_CORE_PLACEMENT_H
#include "broker/core/workers.h"

enum actor_state {
    ACTOR_STARTING, /* its worker has been asked for it */
    ACTOR_LEASED,
    ACTOR_HALTING, /* it has been told to let go of its lease */
    ACTOR_WARM,
    ACTOR_DOOMED, /* its worker has been asked to kill it */
};

struct actor {
    struct id id;
    struct worker *worker;
    enum actor_state state;
    int64_t pid;
    char *identity; /* it serves only participants that resolve to exactly the same */
    char *agent_name;
    const char *kind;
    struct activation *activation; /* while it has one, it takes a slot */
    GList warm_link, pool_link;
    int64_t told_ms;     /* when its last order was sent */
    int64_t deadline_ms; /* for leaving its state */
    const char *fate;    /* why it was doomed */
};

void actor_destroy(struct actor *actor);

/* Puts the activation in line for an actor, unless it is already. */
void placement_request(struct core *core, struct activation *activation,
                       const struct utterance *input);
/* Takes the run's activations out of line, and tells the actors that hold its leases to stop. */
void placement_withdraw(struct core *core, struct run *run);
/* For an activation that holds no lease: frees its actor, or its place in line. */
void placement_vacate(struct core *core, struct activation *activation);
/* Takes note of the worker and actors of a run that has been replayed. */
void placement_adopt(struct core *core, struct run *run);

/* Forgets the actors of a worker that is gone, and ends their leases. */
void placement_evict(struct core *core, struct worker *worker, const char *cause);

/* Gives out the free slots. */
void placement_flush(struct core *core);
void placement_tick(struct core *core);

handler on_exited;
handler on_hello;
#endif
