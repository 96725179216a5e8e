/* workers.h - who offers slots, and what happens to the runs of one that is lost. */
#ifndef BROKER_CORE_WORKERS_H
#define BROKER_CORE_WORKERS_H
#include "broker/core/state.h"

struct worker {
    struct peer id;
    char *name; /* NULL until its first heartbeat; until then it has no slots */
    int64_t pid;
    size_t slots;
    size_t actors_reported;
    enum exit_policy exit_policy;
    struct arena *arena;
    const struct offer *fleet; /* in that arena; NULL for a private worker */
    bool dismissed;            /* it is given no more work */
    int64_t heard_ms, timeout_ms;
    bool is_judged; /* nothing has changed since it was last asked whether it is needed */

    /* These belong to placement. */
    size_t busy, jobs, starting, actor_count;
    GQueue warm;       /* struct actor, longest idle first */
    GHashTable *pools; /* the same actors: a GQueue for each identity */
};

/* A worker is expected from the moment that a run names it, and is given the usual time. NULL for
 * WORKER_FLEET. */
struct worker *workers_expect(struct core *core, const char *id);
void worker_destroy(struct worker *worker);

/* False for one that has been dismissed. The fleet is always there, if only to be waited for. */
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

bool worker_is_leaving(const struct worker *worker);

handler on_heartbeat;
handler on_farewell;
#endif
