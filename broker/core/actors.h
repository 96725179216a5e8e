/* actors.h - the broker's picture of each actor process, and the orders that keep it true. None of
 * this is journaled: after a restart it is rebuilt from the leases. */
#ifndef BROKER_CORE_ACTORS_H
#define BROKER_CORE_ACTORS_H
#include "broker/core/workers.h"

enum actor_state {
    ACTOR_STARTING, /* its worker has been asked for it */
    ACTOR_LEASED,
    ACTOR_HALTING, /* it has been told to let go of its lease */
    ACTOR_WARM,
    ACTOR_PARKED,  /* it keeps children for one activation's next lease */
    ACTOR_LEAVING, /* it has been told to end any children, and exit */
    ACTOR_DOOMED,  /* its worker has been asked to kill it */
};

struct actor {
    struct peer id;
    struct worker *worker;
    enum actor_state state;
    int64_t pid;
    char *identity; /* it serves only participants that resolve to exactly the same */
    char *agent_name;
    const char *kind;
    struct id run;                 /* that it works or waits for, or empty */
    struct activation *activation; /* that it starts for, or holds the lease of */
    size_t *counted;               /* its worker's count of slots or jobs, while it takes one */
    bool is_resident;              /* it is its worker's own process, written with an SDK */
    bool keeps;                    /* it said so as its lease ended */
    char *parking;                 /* its key among the parked */
    struct run *delays;            /* a run that is not at rest until it has gone */
    GList warm_link, pool_link;
    int64_t told_ms;     /* when its last order was sent */
    int64_t deadline_ms; /* for leaving its state */
    int64_t waiting_ms;  /* since when it has waited for a person, with its lease; or 0 */
    const char *fate;    /* why it was doomed */
};

/* Caller frees. */
char *actor_identity_for(const struct activation *activation);

struct actor *actors_add(struct core *core, struct worker *worker, const char *id,
                         const struct activation *activation);
void actors_remove(struct core *core, struct actor *actor);
void actor_destroy(struct actor *actor);

void actor_occupy(struct actor *actor, struct activation *activation);
void actor_unoccupy(struct actor *actor);
/* Whether it counts against its worker's slots, or for a job, against its jobs. */
void actor_count(struct actor *actor, bool counts);

/* Also starts the time that it has in that state. */
void actor_set_state(struct core *core, struct actor *actor, enum actor_state state);
/* Sends whatever order its state is waiting on. Every order can be repeated. */
void actor_tell(struct core *core, struct actor *actor);
/* Tells an actor that has no lease to exit. It is killed if its worker reports no exit in time. */
void actor_dismiss(struct core *core, struct actor *actor);

void actors_tick(struct core *core);
#endif
