/* calls.h - where a model call is paid for: its worst case is held first, and then settled. */
#ifndef BROKER_CORE_LEDGER_CALLS_H
#define BROKER_CORE_LEDGER_CALLS_H
#include "broker/core/ledger/call_choice.h"

/* Records the hold, once admission has granted it. */
void calls_open(struct core *core, struct lease *lease, int64_t report,
                const struct reservation *reservation, const struct call_choice *choice);
/* The answer that lets the actor make its open call. */
struct msg_proceed calls_grant(struct core *core, const struct lease *lease);
/* Counts the holds of a run that has been replayed. */
void calls_adopt(struct core *core, const struct run *run);

/* Charges the call what it cost; a repeat changes nothing. The reply is recorded only with
 * keep_reply. Returns whether a reply was recorded. */
bool calls_settle(struct core *core, struct lease *lease, int64_t report,
                  const struct settlement *settlement, bool keep_reply);
/* Charges the lease's open call, if it has one, its whole hold as unconfirmed. For when no actor is
 * left to say what it used. */
void calls_give_up(struct core *core, struct lease *lease, const char *cause);
/* For the call that came with the assignment, if the actor has had no use for it. */
void calls_give_back_first(struct core *core, struct lease *lease, int64_t report);
#endif
