/* spend.h - what was spent in each hour, by pipeline. The sums are facts, stored in the same commit
 * as each charge, so they outlast the runs that they count. */
#ifndef BROKER_CORE_LEDGER_SPEND_H
#define BROKER_CORE_LEDGER_SPEND_H
#include "broker/core/state/context.h"

void spend_count_run(struct core *core, const struct run *run);
/* Adds what the call's outcome has changed in its run's tally. `call` and `before` are copies from
 * before that outcome was emitted. */
void spend_charge(struct core *core, const struct call *call, const struct tally *before);

/* A journal from before these sums were kept has only each run's total, so that is counted at the
 * run's start. It does nothing to a journal that has sums. */
void spend_count_earlier_runs(struct core *core);

/* One page of the stored sums, oldest first, in the arena. */
struct msg_spend spend_read(struct core *core, const struct msg_spend_show *from,
                            struct arena *arena);
/* Deletes one page of the sums that are older than SPEND_DAYS_MAX. True if there may be more. */
bool spend_delete_expired(struct core *core);

/* Stores the sums that have changed. */
void spend_flush(struct core *core);
void spend_forget_unused(struct core *core);
#endif
