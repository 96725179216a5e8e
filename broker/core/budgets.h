/* budgets.h - ceilings: a run's own, and the shared ones that have names.
 *
 * What a shared budget has spent is a fact, stored in the same commit as each charge. What it
 * holds is the sum of the open calls, which only active runs have, so replay gives it again. */
#ifndef BROKER_CORE_BUDGETS_H
#define BROKER_CORE_BUDGETS_H
#include "broker/core/state.h"

/* One ceiling as it stands now. */
struct purse {
    struct budget *shared; /* NULL for the run's own */
    const void *identity;
    int64_t max_nanousd;
    int64_t left_nanousd; /* if every hold came to nothing */
    int64_t held_nanousd;
};

struct purses {
    struct purse items[1 + SHARED_BUDGETS_MAX];
    size_t count;
};

/* Every ceiling over the run. Good until the next tick. */
struct purses budgets_of(struct core *core, const struct run *run);

/* The ceiling under which this much can never fit, or NULL. A spent one fits nothing. */
const struct purse *purses_too_small(const struct purses *purses, int64_t needed_nanousd);
/* Says what was needed, what is left and what to change, and announces it if nobody has. With a
 * needed_nanousd of 0, no call has been sized yet. */
void budgets_refuse(struct core *core, const struct activation *activation,
                    const struct purse *purse, int64_t needed_nanousd, struct error *why);

/* Fails if a run could not be held to these ceilings. */
int budgets_check(struct core *core, const struct pipeline *pipeline,
                  const struct ceilings *ceilings, struct error *err);

/* The first of these names that a budget has, or NULL. */
const char *budgets_first_set(struct core *core, struct texts names);
/* Keeps the budget of the run's unnamed batch, if it has one, until the run is pruned. */
void budgets_note_user(struct core *core, const struct run *run);

void budgets_hold(struct core *core, const struct call *call);
/* The first comes before the outcome's record, so that the record falls within the count that
 * bears it; the second after, with the call as it was before. */
void budgets_turn_periods(struct core *core, const struct call *call);
void budgets_charge(struct core *core, const struct call *call,
                    const struct record_model_call *outcome);

void budgets_flush(struct core *core);
void budgets_forget_unused(struct core *core);

change_handler on_budget_set;
change_handler on_budget_reset;
handler on_budget_show;
#endif
