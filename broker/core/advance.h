/* advance.h - what a run does next. */
#ifndef BROKER_CORE_ADVANCE_H
#define BROKER_CORE_ADVANCE_H
#include "broker/core/state.h"

/* Yields outputs, asks for actors, and stops the run when nothing is left. Call it after any
 * change to a run; calling it again changes nothing. */
void run_advance(struct core *core, struct run *run);

/* Both take effect once the run's actors have let go. Pausing leaves a stopped run as it is. */
void run_pause(struct core *core, struct run *run, enum pause_reason reason);
/* For good: as cancelled, or for a conversation as done. */
void run_end(struct core *core, struct run *run, enum run_status status, const char *error);
#endif
