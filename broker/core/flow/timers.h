/* timers.h - what starts a participant's next turn by itself: a wakeup, `every`, or the end of a
 * job. */
#ifndef BROKER_CORE_FLOW_TIMERS_H
#define BROKER_CORE_FLOW_TIMERS_H
#include "broker/core/state/context.h"

/* Marks dirty the runs whose next timer is due, and queues the schedules that are. */
void timers_tick(struct core *core);

/* Each of these is for an activation that is between turns. */

/* Sets the timer for `every`, unless it is set. */
void timers_set_interval(struct core *core, struct activation *activation);
/* False if all that the activation still waits for is the end of jobs that it has cancelled. */
bool timers_would_fire(const struct activation *activation);
/* Gives the activation the prompt of the first that is due. False if none is. */
bool timers_fire(struct core *core, struct activation *activation);
#endif
