/* ledger_state.h - the ledger's tables. What must outlast the broker is also stored as facts. */
#ifndef BROKER_CORE_LEDGER_LEDGER_STATE_H
#define BROKER_CORE_LEDGER_LEDGER_STATE_H
#include "broker/core/state/context.h"

struct ledger {
    GHashTable *budgets;     /* the shared ones that are in use, by name */
    GHashTable *rate_limits; /* by provider */
    GHashTable *health;      /* by provider and model */
    GHashTable *spend;       /* the sums that were added to lately, by their facts' names */
    GQueue requests;         /* struct call_request, oldest first */
    GHashTable *claimed;     /* scratch space for one pass through them */
    int64_t due_ms;          /* the monotonic time at which one of those may next be granted */
};

/* Something has changed that may let a waiting call through. */
static inline void ledger_reconsider(struct core *core)
{
    if (core->ledger->requests.length)
        core->ledger->due_ms = 0;
}
#endif
