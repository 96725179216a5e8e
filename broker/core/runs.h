/* runs.h - which runs are in memory. One that has work for actors always is. Any other costs only
 * its line in the index, and is replayed when a message or a timer needs it. */
#ifndef BROKER_CORE_RUNS_H
#define BROKER_CORE_RUNS_H
#include "broker/core/state.h"

/* Finds a run by id or else by key; *run is NULL if there is none. It lives at least until the
 * next flush. */
int runs_find(struct core *core, const char *id, const char *key, struct run **run,
              struct error *err);
/* The run that a message names, or NULL with the reason. */
struct run *runs_named(struct core *core, const struct msg *msg, struct error *err);
struct run *runs_start(struct core *core, const char *id,
                       const struct record_run_started *submission);
/* For the next flush. */
void runs_set_changed(struct core *core, struct run *run);

/* Brings into memory the runs that keep this worker while they wait or sleep. */
void runs_load_of_worker(struct core *core, const char *worker);
/* Good only after a flush. */
bool runs_need_worker(struct core *core, const char *worker, bool counting_waiting);

void runs_tick(struct core *core);
void runs_flush(struct core *core);
#endif
