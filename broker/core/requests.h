/* requests.h - starting runs, and stopping and resuming them. */
#ifndef BROKER_CORE_REQUESTS_H
#define BROKER_CORE_REQUESTS_H
#include "broker/core/state.h"

handler on_submit;
handler on_recall;
handler on_stop;
run_handler on_resume;
run_handler on_interrupt;
run_handler on_cancel;

/* Fails unless work can be given to a worker of that id. */
int requests_check_worker(const struct core *core, const char *worker, struct error *err);
void requests_resume(struct core *core, struct run *run, struct record_run_resumed resumed);
#endif
