/* call_grant.h - what an actor is told of the model call that has been reserved for it. */
#ifndef BROKER_CORE_STATE_CALL_GRANT_H
#define BROKER_CORE_STATE_CALL_GRANT_H
#include "broker/core/state/context.h"

/* The lease must have an open call. */
struct msg_proceed lease_call_grant(const struct core *core, const struct lease *lease);
/* True if a call was reserved with the assignment, and the actor has not reported since. */
bool lease_has_first_call(const struct lease *lease);
#endif
