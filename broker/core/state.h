/* state.h - what the parts of the core share. Nothing outside broker/core includes it. */
#ifndef BROKER_CORE_STATE_H
#define BROKER_CORE_STATE_H
#include "broker/core/core.h"
#include "broker/core/run.h"
#include "common/each.h"

struct core {
    struct core_settings settings;
    struct effects effects;
    struct moment now;
    int64_t seq;
    GRand *random;
    GHashTable *runs;    /* by id: those that are active, and those used since the last flush */
    GHashTable *touched; /* the runs that the next flush must look at */
    struct run *loading; /* while the `load` effect runs */
    GHashTable *workers, *actors; /* by id */
    bool stopping;
};

/* A message's handler. On failure its sender is told err. */
typedef int handler(struct core *core, const char *peer, const struct msg *msg, struct error *err);

/* Finds a run in memory or in the journal, by id or else by key. *run is NULL if there is none.
 * A run that has stopped lives until the next flush. */
int core_find_run(struct core *core, const char *id, const char *key, struct run **run,
                  struct error *err);
/* The run that a message names, or NULL with the reason. */
struct run *core_named_run(struct core *core, const struct msg *msg, struct error *err);
struct run *core_start_run(struct core *core, const char *id,
                           const struct record_run_started *submission);

/* Numbers the record, journals it and applies it. Returns its run_seq. */
int64_t core_emit(struct core *core, struct run *run, struct record record);
/* The same, for a record about a lease. `report` is the actor's report that caused it, or 0. */
int64_t core_emit_on(struct core *core, const struct lease *lease, int64_t report,
                     struct record record);

void core_send(struct core *core, const char *peer, struct msg msg);
void core_answer(struct core *core, const char *peer, const struct msg *request, struct msg answer);
#endif
