/* approval_requests.h - asking a person, and closing the request. Each pending request is also a
 * fact, so that all of them can be listed without replaying their runs. */
#ifndef BROKER_CORE_FLOW_APPROVAL_REQUESTS_H
#define BROKER_CORE_FLOW_APPROVAL_REQUESTS_H
#include "broker/core/state/context.h"

/* The request is given its id here. */
void approvals_request(struct core *core, const struct lease *lease, int64_t report,
                       struct record_approval_requested request);
/* Emits the record that answers or voids a pending request. */
void approvals_close(struct core *core, const struct approval *approval, struct record record);
/* Voids the pending requests of one activation, or with NULL of the whole run. */
void approvals_void(struct core *core, struct run *run, const struct activation *activation);
/* For when the call in which an MCP server asked is over. The turn may be NULL. */
void approvals_void_server_question(struct core *core, const struct turn *turn);
#endif
