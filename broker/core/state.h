/* state.h - what the parts of the core share. Nothing outside broker/core includes it. */
#ifndef BROKER_CORE_STATE_H
#define BROKER_CORE_STATE_H
#include "broker/core/core.h"
#include "broker/core/run/run.h"
#include "common/base/each.h"

struct core {
    struct core_settings settings;
    struct effects effects;
    struct moment now;
    int64_t seq;
    GRand *random;
    int64_t origin;     /* of the client's request in hand, until a record has taken it */
    const char *sender; /* of that request */
    bool watched;       /* events have a subscriber */
    bool stopping;
    int64_t stopping_ms;

    GHashTable *runs;    /* by id: those that are active, and some that were used lately */
    GQueue resting;      /* the latter, longest unused first */
    GHashTable *touched; /* the runs that the next flush must look at */
    struct run *loading; /* while the `load` effect runs */
    int64_t wakes_ms;    /* no stored run has a wakeup before this wall time */
    GQueue due;          /* the ids of runs whose timer is due, and that have not been advanced */

    GHashTable *workers, *actors; /* by id */
    GHashTable *lines;            /* by what their activations need of a worker */
    GQueue rota;                  /* the same, in the order that they are served */
    GHashTable *parked;           /* actors, by the run and activation that they wait for */
    GHashTable *budgets;          /* by name: the shared ones that are in use */
    GHashTable *throttles;        /* by provider */
    GQueue asks;                  /* for model calls, oldest first */
    int64_t asks_due_ms;          /* when one of them may next be granted */
};

/* A message's handler. On failure its sender is told err. */
typedef int handler(struct core *core, const char *peer, const struct msg *msg, struct error *err);

struct change_result {
    const char *run;   /* for the `ok`, or NULL */
    enum refusal code; /* for a refusal */
};

/* The handler of a client's request that changes something. The core sends the answer, and never
 * passes a repeat of the request on: see receipts.h. */
typedef int change_handler(struct core *core, const struct msg *msg, struct change_result *result,
                           struct error *err);
/* The same, for a request that names a run. On failure it may set *code. */
typedef int run_handler(struct core *core, struct run *run, const struct msg *msg,
                        enum refusal *code, struct error *err);

/* Numbers the record, journals it and applies it. Returns its run_seq. */
int64_t core_emit(struct core *core, struct run *run, struct record record);
int64_t core_emit_for(struct core *core, const struct activation *activation, struct record record);
/* `report` is the actor's report that caused it, or 0. */
int64_t core_emit_on(struct core *core, const struct lease *lease, int64_t report,
                     struct record record);

void core_send(struct core *core, const char *peer, struct msg msg);
void core_answer(struct core *core, const char *peer, const struct msg *request, struct msg answer);

struct id core_new_id(struct core *core);

/* A fact is named by its kind, one of FACT_*, and a name with no slash. A NULL value deletes it;
 * `run` is the one that it is pruned with, or NULL. */
void core_put_fact(struct core *core, const char *kind, const char *name, const struct run *run,
                   const struct shape *shape, const void *value);
/* False if there is none. */
bool core_get_fact(struct core *core, const char *kind, const char *name, const struct shape *shape,
                   void *value, struct arena *arena);
#endif
