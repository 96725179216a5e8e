/* advance.h - the layer that decides what a run does next. To advance a run is to walk its flow,
 * which asks for actors and yields outputs, and then to stop the run if nothing is left to do. */
#ifndef BROKER_CORE_FLOW_ADVANCE_H
#define BROKER_CORE_FLOW_ADVANCE_H
#include "broker/core/scheduler/worker_match.h"

/* Advances every run that has been marked dirty. */
void flow_advance_dirty(struct core *core);
/* Why a run that has work cannot do it now, in the arena. It has no text if there is
 * no such reason, or if the run is NULL. */
struct obstacle flow_obstacle(const struct core *core, const struct run *run, struct arena *arena);

/* These two take effect once the run's actors have let go. */

/* Leaves a run that has stopped as it is. */
void run_pause(struct core *core, struct run *run, enum pause_reason reason);
/* Ends the run for good: as cancelled, or for a conversation as done. */
void run_end(struct core *core, struct run *run, enum run_status status, const char *error);

/* For a broker that is stopping: pauses every run that is at work, and starts no more. */
void flow_stop_all(struct core *core);
#endif
