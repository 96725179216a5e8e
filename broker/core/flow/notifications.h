/* notifications.h - delivering events to a pipeline's `notify` command, each at least once. */
#ifndef BROKER_CORE_FLOW_NOTIFICATIONS_H
#define BROKER_CORE_FLOW_NOTIFICATIONS_H
#include "broker/core/state/context.h"

/* Finds an actor for the oldest. They go one at a time, so that they arrive in order. */
void notifications_advance(struct core *core, struct run *run);
/* Records that one was delivered, or with an error that it was given up. */
void notifications_finish(struct core *core, struct activation *background, int64_t report,
                          const char *error);
#endif
