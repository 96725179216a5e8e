/* workers.h - who offers slots, and what happens to the runs of one that is lost. */
#ifndef BROKER_CORE_WORKERS_H
#define BROKER_CORE_WORKERS_H
#include "broker/core/state.h"

struct worker {
    struct id id;
    char *name; /* NULL until its first heartbeat; until then it has no slots */
    int64_t pid;
    size_t slots;
    size_t actors_reported;
    enum tenure tenure;
    bool dismissed; /* it is given no more work */
    int64_t heard_ms, timeout_ms;
    bool is_judged; /* nothing has changed since it was last asked whether it is needed */

    /* These belong to placement. */
    size_t busy, jobs, actor_count;
    GQueue waiting;      /* struct activation, in the order that they asked */
    GQueue waiting_jobs; /* the same, for those that take no slot */
    GQueue warm;         /* struct actor, longest idle first */
    GHashTable *pools;   /* the same actors: a GQueue for each identity */
};

/* A worker is expected from the moment that a run names it, and is given the usual time. */
struct worker *workers_expect(struct core *core, const char *id);
void worker_destroy(struct worker *worker);

/* False for one that has been dismissed. */
bool workers_has(const struct core *core, const char *id);
/* Gives the run that worker, if it is a worker's id and the run has none. */
void workers_offer(struct core *core, struct run *run, const char *id);
/* The same, whether it has one or not. It must hold no turn or job. */
void workers_move(struct core *core, struct run *run, const char *id);
/* Takes what the run has in line out of its worker's queues. */
void workers_leave(struct core *core, struct run *run);

void workers_tick(struct core *core);
/* Dismisses those that stayed only for runs that no longer need them. */
void workers_flush(struct core *core);

handler on_heartbeat;
#endif
