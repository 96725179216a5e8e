/* workers.h - who offers slots, and what happens to the runs of one that is lost. */
#ifndef BROKER_CORE_WORKERS_H
#define BROKER_CORE_WORKERS_H
#include "broker/core/state.h"

struct worker {
    struct id id;
    char *name; /* NULL until its first heartbeat; until then it has no slots */
    int64_t pid;
    size_t slots;
    bool detached;
    int64_t heard_ms, timeout_ms;

    /* These belong to placement. */
    size_t busy, actor_count;
    GQueue waiting;    /* struct activation, in the order that they asked */
    GQueue warm;       /* struct actor, longest idle first */
    GHashTable *pools; /* the same actors: a GQueue for each identity */
};

/* A worker is expected from the moment that a run names it, and is given the usual time. */
struct worker *workers_expect(struct core *core, const char *id);
void worker_destroy(struct worker *worker);

void workers_tick(struct core *core);

handler on_heartbeat;
#endif
