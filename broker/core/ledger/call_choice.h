/* call_choice.h - which of an agent's models takes its next call, with what output cap and hold. */
#ifndef BROKER_CORE_LEDGER_CALL_CHOICE_H
#define BROKER_CORE_LEDGER_CALL_CHOICE_H
#include "broker/core/ledger/budgets.h"
#include "broker/core/ledger/provider_health.h"

struct call_choice {
    size_t fallback;           /* 0 for the agent's own model, or which fallback, from 1 */
    const struct model *model; /* NULL for a participant that makes its own calls */
    struct health *health;     /* of that model */
    int64_t max_tokens;
    int64_t input_tokens; /* at most */
    struct maybe_int hold_nanousd;
    const struct budget_view *too_small; /* a ceiling under which it can never fit, or NULL */
    struct health_wait wait;             /* which includes the call's own wait after a failure */
};

/* The first model that is not in trouble; if all are, the one that can be tried soonest. `claimed`
 * is a set of the models' health states that an earlier request is about to use. */
struct call_choice call_choose(struct core *core, const struct activation *activation,
                               const struct reservation *reservation,
                               const struct budget_views *views, GHashTable *claimed);
#endif
