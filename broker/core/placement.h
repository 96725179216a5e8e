/* placement.h - which actor, on which worker, takes each turn and each errand. */
#ifndef BROKER_CORE_PLACEMENT_H
#define BROKER_CORE_PLACEMENT_H
#include "broker/core/actors.h"

/* An activation whose actors die this often in a row, with no progress, is given up. */
#define DEATHS_MAX 3

/* Puts the activation in line for an actor, unless it is already. Its run must have a worker. */
void placement_request(struct core *core, struct activation *activation);
/* For an activation that holds no lease: frees its actor, or its place in line. */
void placement_vacate(struct core *core, struct activation *activation);
/* Tells the actor that holds its lease to let go. */
void placement_halt(struct core *core, struct activation *activation);
/* Both, for all of a run's turns and jobs; and no actor waits for it any longer. */
void placement_withdraw(struct core *core, struct run *run);
/* Ends the actor that keeps children for the activation, if one does. */
void placement_unpark(struct core *core, const struct activation *activation);
/* For a run that will be a while: a worker with nothing else to do keeps no actor warm. */
void placement_cool_down(struct core *core, const struct run *run);

/* True while its actor, lease in hand, waits for a person. It then takes no slot and no time. */
bool placement_keeps_waiting(struct core *core, struct activation *activation);
void placement_allow_more_time(struct activation *activation, int64_t duration_ms);
/* NULL unless an actor keeps children for it. */
struct actor *placement_parked_for(const struct core *core, const struct activation *activation);
/* The parked or warm actor that the activation would get there, or NULL. */
struct actor *placement_idle_for(const struct core *core, const struct worker *worker,
                                 const struct activation *activation);
bool placement_has_parked(const struct core *core, const struct worker *worker);

/* Takes note of the actors of a run that has been replayed. */
void placement_adopt(struct core *core, struct run *run);
/* Forgets the actors of a worker that is gone, ends their leases, and adds their runs. */
void placement_evict(struct core *core, struct worker *worker, const char *cause, GPtrArray *runs);

/* Records its death, if it had work, and forgets it. */
void placement_bury(struct core *core, struct actor *actor, const char *cause);

/* Gives out the free slots. */
void placement_flush(struct core *core);

handler on_exited;
handler on_hello;
#endif
