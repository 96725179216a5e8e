/* calls.h - the exchange around every model call: reserve its worst case, then settle. */
#ifndef BROKER_CORE_CALLS_H
#define BROKER_CORE_CALLS_H
#include "broker/core/state.h"

/* Holds the worst case, once admission has granted it. */
void calls_open(struct core *core, struct lease *lease, int64_t report,
                const struct reservation *reservation, struct maybe_int worst_nanousd);
/* What the actor is told of its open call. */
struct msg_proceed calls_leave(const struct core *core, const struct lease *lease);
/* Takes up the holds of a run that has been replayed. */
void calls_adopt(struct core *core, const struct run *run);

/* Charges the call; a repeat changes nothing. True if it had a reply and, by keep_reply, that was
 * recorded. */
bool calls_settle(struct core *core, struct lease *lease, int64_t report,
                  const struct settlement *settlement, bool keep_reply);

/* Charges the lease's open call, if it has one, in full: nobody is left to say what it used. */
void calls_give_up(struct core *core, struct lease *lease, const char *cause);
#endif
