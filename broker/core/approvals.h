/* approvals.h - asking a person, and taking the first answer. */
#ifndef BROKER_CORE_APPROVALS_H
#define BROKER_CORE_APPROVALS_H
#include "broker/core/state.h"

/* The request is given its id here. */
void approvals_request(struct core *core, const struct lease *lease, int64_t report,
                       struct record_approval_requested request);
/* Those that are pending: of one activation, or with NULL of the whole run. */
void approvals_void(struct core *core, struct run *run, const struct activation *activation);

run_handler on_answer;
#endif
