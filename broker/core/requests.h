/* requests.h - starting runs, and stopping and resuming them. */
#ifndef BROKER_CORE_REQUESTS_H
#define BROKER_CORE_REQUESTS_H
#include "broker/core/state.h"

change_handler on_submit;
handler on_recall;
change_handler on_stop;
run_handler on_resume;
run_handler on_interrupt;
run_handler on_cancel;

/* Fails unless the sender may give the run, which is NULL for a new one, to that worker. A run
 * stays on the fleet or off it, so one that is on it ignores the worker. */
int requests_check_worker(const struct core *core, const struct run *run, const char *worker,
                          struct error *err);
void requests_resume(struct core *core, struct run *run, struct record_run_resumed resumed);
#endif
