/* context.h - what every layer of the core shares: the time, the effects, and the one way to change
 * a run, which is to emit a record. */
#ifndef BROKER_CORE_STATE_CONTEXT_H
#define BROKER_CORE_STATE_CONTEXT_H
#include "broker/core/state/run.h"
#include "broker/effects.h"
#include "broker/peer.h"

/* The runs that are in memory. See run_cache.h. */
struct run_cache {
    GHashTable *by_id;
    GHashTable *touched;        /* by id: those that the next flush must look at */
    GHashTable *unindexed;      /* by key: those that have started since the last flush */
    GHashTable *loaders;        /* struct run_loader, by id: those that are partly loaded */
    struct run_remains remains; /* of the long run that was dropped last */
    struct pipeline_cache *pipelines;
    GQueue dirty;      /* those that the flow must advance */
    GQueue resting;    /* those that may be dropped from memory, longest unused first */
    GQueue being_read; /* the same, for those that have stopped */
};

/* A schedule that some client serves. Its row in the journal has all that must last. */
struct served_schedule {
    int64_t due_ms;
    struct peer client, worker;
    int64_t heard_ms; /* from that client, monotonic */
};

/* The index holds every run's next timer, so that a sleeping run need not be in memory. */
struct timer_table {
    int64_t next_ms; /* no timer is due before this wall time */
    GQueue due;      /* the ids of runs whose timer is due, and that have not been advanced yet */
    GHashTable *schedules; /* struct served_schedule, by name */
    GQueue due_schedules;  /* their names */
};

struct core {
    struct core_settings settings;
    struct effects effects;
    struct moment now;
    int64_t seq; /* of the latest record */
    GRand *random;
    int64_t origin; /* names the client's request in hand, until a record has taken it */
    bool stopping;
    int64_t stopping_ms;  /* when that began */
    bool workers_checked; /* for liveness, in this batch */

    GQueue deferred; /* the requests that wait for a run to load; see handlers/deferred.h */
    struct run_cache runs;
    struct timer_table timers;
    /* Only their own layers can look inside these. */
    struct scheduler *scheduler;
    struct ledger *ledger;
};

/* A core with no scheduler and no ledger yet. */
struct core *core_context_create(const struct core_settings *settings,
                                 const struct effects *effects, struct moment now);
void core_context_destroy(struct core *core);

/* Numbers the record, applies it to the run and journals it. Returns its run_seq. */
int64_t core_emit(struct core *core, struct run *run, struct record record);
/* The same, for a record about one activation. */
int64_t core_emit_for(struct core *core, const struct activation *activation, struct record record);
/* The same, for a record about one lease. `report` is the id of the actor's report that caused it,
 * or 0. */
int64_t core_emit_on(struct core *core, const struct lease *lease, int64_t report,
                     struct record record);

void core_send(struct core *core, const char *peer, struct msg msg);
void core_announce(struct core *core, struct msg msg);

struct id core_new_id(struct core *core);

/* Stores a fact. `kind` is one of FACT_*, and `name` has no slash. A NULL value deletes the fact.
 * Unless `run` is NULL, the fact is deleted when that run is pruned. */
void core_put_fact(struct core *core, const char *kind, const char *name, const struct run *run,
                   const struct shape *shape, const void *value);
/* False if there is no such fact. */
bool core_get_fact(struct core *core, const char *kind, const char *name, const struct shape *shape,
                   void *value, struct arena *arena);
#endif
