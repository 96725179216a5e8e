/* assignment.h - the message that gives an actor its lease, with all that it needs for the turn. */
#ifndef BROKER_CORE_SCHEDULER_ASSIGNMENT_H
#define BROKER_CORE_SCHEDULER_ASSIGNMENT_H
#include "broker/core/state/context.h"

/* What it points to lasts as long as the arena, and no longer than the batch. */
struct msg_assign assignment_of(const struct lease *lease, struct arena *arena);
#endif
