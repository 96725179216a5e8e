/* ledger.h - the layer that decides when a model call may be made, and what it has cost.
 *
 * An actor asks to make a call. admission.h queues the request until the call's worst case fits the
 * budgets and a model can take it; call_choice.h says which model. calls.h then holds that much,
 * and replaces the hold with the real cost when the actor settles. If the attempt failed, retries.h
 * says what follows. */
#ifndef BROKER_CORE_LEDGER_LEDGER_H
#define BROKER_CORE_LEDGER_LEDGER_H
#include "broker/core/state/context.h"

struct ledger *ledger_create(void);
void ledger_destroy(struct ledger *ledger);

/* Drops from memory the budgets and rate limits that no call is using. */
void ledger_tick(struct core *core);
#endif
