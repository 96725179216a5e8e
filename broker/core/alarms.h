/* alarms.h - what starts a participant's next turn by itself: a finished job, a wakeup, `every`. */
#ifndef BROKER_CORE_ALARMS_H
#define BROKER_CORE_ALARMS_H
#include "broker/core/state.h"

/* Each is for an activation that is between turns. */

/* Sets the timer for `every`, unless it is set. */
void alarms_set_beat(struct core *core, struct activation *activation);
/* False if all that it still waits for is the end of jobs that it has cancelled. */
bool alarms_would_ring(const struct activation *activation);
/* Gives it the prompt of the first that is due. False if none is. */
bool alarms_ring(struct core *core, struct activation *activation);

/* How a job stands, for its owner to read. In the arena. */
const char *job_account(const struct job *job, struct arena *arena);
#endif
