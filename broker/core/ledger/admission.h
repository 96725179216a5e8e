/* admission.h - the queue of requests to make a model call. A request is granted once its worst
 * case fits every budget over it, and one of the agent's models can take it. The queue is not
 * journaled: after a restart the actors ask again. */
#ifndef BROKER_CORE_LEDGER_ADMISSION_H
#define BROKER_CORE_LEDGER_ADMISSION_H
#include "broker/core/state/context.h"

/* Queues a request. The actor's report is answered by admission_serve. After a long wait the answer
 * is `halt`: the turn gives up its actor and its slot, but keeps its position in the queue. */
void admission_request(struct core *core, struct lease *lease, int64_t report,
                       const struct reservation *reservation);
/* Opens a call to the agent's own model for a lease whose actor has not asked yet, but only if no
 * request is waiting and this one would not have to. */
void admission_grant_if_free(struct core *core, struct lease *lease,
                             const struct reservation *reservation);
/* Answers `halt` to an actor that waits for a grant. Its request keeps its position. */
void admission_send_actor_away(struct core *core, struct activation *activation);
/* Takes the activation's request out of the queue, if it has one there. */
void admission_withdraw(struct core *core, struct activation *activation);

/* True if the actor that holds the activation's lease has been answered `halt`. */
bool admission_has_sent_actor_away(const struct activation *activation);
/* What the activation's request waits for, in words. NULL if it has no request, or if that could be
 * granted now and only needs an actor again. */
const char *admission_obstacle(const struct activation *activation);
/* Which provider keeps one of the run's calls waiting, and why, in the arena; or NULL. */
const char *admission_describe_trouble(const struct run *run, struct arena *arena);

/* The monotonic time at which admission_serve next has something to do, or INT64_MAX. */
int64_t admission_due_ms(const struct core *core);
/* Goes through the queue once, and grants or refuses what it can. */
void admission_serve(struct core *core);

void call_request_destroy(struct call_request *request);
#endif
