/* run_workers.h - the worker that a client names in a request. A private worker has the keys of the
 * command that started it, so a run moves to another only when a client offers one. */
#ifndef BROKER_CORE_HANDLERS_RUN_WORKERS_H
#define BROKER_CORE_HANDLERS_RUN_WORKERS_H
#include "broker/core/handlers/handler.h"
#include "common/pipeline/variables.h"

/* Fails unless the sender may give the request's run to that worker. For a new run, the request has
 * none. A run stays on the fleet or off it, so one that is on it ignores the worker. */
int run_workers_check(const struct core *core, struct request *request, const char *worker,
                      struct error *err);
/* Refuses the request if the private worker that it offers lacks a variable of the pipeline's. A
 * request that does not name its worker's variables passes. */
int run_workers_check_variables(struct request *request, const struct pipeline *pipeline,
                                enum variable_need need, struct error *err);
/* Gives the run that worker, but only if it has none and the id is a local worker's. One that lacks
 * a variable is not taken, and the request's `ok` warns of that. */
void run_workers_offer(struct core *core, struct request *request, const char *worker,
                       enum variable_need need);
#endif
