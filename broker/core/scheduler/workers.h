/* workers.h - the processes that offer slots.
 *
 * A private worker belongs to one command and takes only the runs that name it. A fleet's worker
 * takes any run of the fleet that it is fit for. */
#ifndef BROKER_CORE_SCHEDULER_WORKERS_H
#define BROKER_CORE_SCHEDULER_WORKERS_H
#include "broker/core/scheduler/scheduler_state.h"

struct worker {
    struct peer id;
    int64_t number; /* a worker that the broker learns of later has a higher one */
    char *name;     /* NULL until its first heartbeat; until then it has no slots */
    int64_t pid;
    size_t slots;
    size_t actors_reported; /* by its latest heartbeat */
    enum exit_policy exit_policy;
    struct arena *arena;
    const char *environment;   /* in that arena: the digest that it gave, or NULL */
    const struct offer *fleet; /* in that arena; NULL for a private worker */
    bool dismissed;            /* it is given no more work */
    bool is_outdated;          /* from an earlier release: it only finishes what it has begun */
    int64_t heard_ms, timeout_ms;
    bool is_need_known; /* whether any run needs it; cleared when that may have changed */

    /* The actor pool keeps these. */
    size_t busy, jobs, starting, actor_count;
    size_t busy_peak;
    GQueue warm;       /* struct actor, longest idle first */
    GHashTable *pools; /* the same actors: a GQueue for each identity */
};

/* NULL if the worker is not known. */
struct worker *workers_find(const struct core *core, const char *id);
/* Finds the worker or adds it. One that a run names counts as alive from then on, so that it has
 * time to send its first heartbeat. NULL for WORKER_FLEET. */
struct worker *workers_expect(struct core *core, const char *id);
void workers_take_heartbeat(struct core *core, const char *id,
                            const struct msg_heartbeat *heartbeat);
/* For a worker that has no actors left in the pool. */
void workers_remove(struct core *core, struct worker *worker);
void worker_destroy(struct worker *worker);

/* True if a run that names this worker can count on it. The fleet always counts, since a run waits
 * for it even when it is empty. */
bool workers_has(const struct core *core, const char *id);
/* True if it has been dismissed, or is a fleet's and is draining. */
bool worker_is_leaving(const struct worker *worker);
/* True if it has missed a heartbeat; and if it has missed so many that it must be given up. */
bool worker_is_overdue(const struct core *core, const struct worker *worker);
bool worker_is_silent(const struct core *core, const struct worker *worker);
struct worker_row worker_describe(const struct worker *worker);

/* While the broker stops, dismisses the workers that take too long to become idle. */
void workers_tick(struct core *core);
#endif
