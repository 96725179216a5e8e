/* assignment.h - the message that gives an actor its lease, with all that it needs for the turn. */
#ifndef BROKER_CORE_SCHEDULER_ASSIGNMENT_H
#define BROKER_CORE_SCHEDULER_ASSIGNMENT_H
#include "broker/core/state/context.h"

void assignment_send(struct core *core, const struct lease *lease);
#endif
