/* runs.h - requests that stop, resume or look at a run. */
#ifndef BROKER_CORE_HANDLERS_RUNS_H
#define BROKER_CORE_HANDLERS_RUNS_H
#include "broker/core/handlers/handler.h"

handler on_resume, on_interrupt, on_cancel, on_recall, on_stop;

/* Lets a run go on, with a new worker, new ceilings or an edited pipeline. */
void runs_resume(struct core *core, struct run *run, struct record_run_resumed resumed);
/* True if it is paused or has failed. */
bool run_can_resume(const struct run *run);
/* True while a turn is at work, when its terms must not change. */
bool run_is_running(const struct run *run);

/* Refuses an order on a run that has ended. A failed run can still be resumed, cancelled or closed.
 * `goal` is the status that the order leads to, and an order for the end that the run has already
 * had passes. */
int runs_check_not_ended(struct request *request, enum run_status goal, struct error *err);
#endif
