/* admission.h - the line for model calls. A call is granted once its worst case fits every budget
 * over it and its provider's limits allow it. None of this is journaled: actors ask again. */
#ifndef BROKER_CORE_ADMISSION_H
#define BROKER_CORE_ADMISSION_H
#include "broker/core/state.h"

/* The report is answered at a flush. After a long wait the answer is `halt`: the turn gives up
 * its actor and its slot, but not its place in line. */
void admission_ask(struct core *core, struct lease *lease, int64_t report,
                   const struct reservation *reservation);

/* What an activation with no actor is still in line for, or NULL if it may have one. */
const char *admission_obstacle(const struct activation *activation);
/* Answers `halt` to an actor that waits in line. Its activation keeps its place. */
void admission_withdraw_actor(struct core *core, struct activation *activation);
void admission_withdraw(struct core *core, struct activation *activation);

/* Something has changed that may let a call through. */
void admission_reconsider(struct core *core);
void admission_flush(struct core *core);
void admission_clear(struct core *core);
#endif
