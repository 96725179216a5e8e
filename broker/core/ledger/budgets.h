/* budgets.h - ceilings on spending: a run's own, and the shared ones that have names.
 *
 * What a shared budget has spent is a fact, stored in the same commit as each charge. What it holds
 * is the sum of its open calls. That is not stored, since replaying the active runs gives it. */
#ifndef BROKER_CORE_LEDGER_BUDGETS_H
#define BROKER_CORE_LEDGER_BUDGETS_H
#include "broker/core/state/context.h"

/* One ceiling as it stands now. */
struct budget_view {
    struct budget *shared; /* NULL for the run's own */
    const void *identity;  /* the same for every view of that ceiling */
    int64_t max_nanousd;
    int64_t left_nanousd; /* not counting what is held */
    int64_t held_nanousd;
};

struct budget_views {
    struct budget_view items[1 + SHARED_BUDGETS_MAX];
    size_t count;
};

/* Every ceiling over the run. The views are valid until the next tick. */
struct budget_views budgets_of(struct core *core, const struct run *run);
/* The first ceiling under which this much could not fit even if every hold came to nothing, or
 * NULL. Nothing fits under one that is spent. */
const struct budget_view *budget_views_too_small(const struct budget_views *views,
                                                 int64_t needed_nanousd);
/* A call that a budget has no room for. */
struct refused_call {
    const struct model *model; /* NULL for a participant that makes its own calls */
    int64_t input_tokens;
    int64_t hold_nanousd;
};
/* Words why the activation cannot go on, and emits `budget_exceeded` the first time. `call` is
 * NULL if no call has been sized yet. The cause is valid until the next tick. */
struct cause budgets_refuse(struct core *core, const struct activation *activation,
                            const struct budget_view *view, const struct refused_call *call,
                            struct error *why);

/* Fails if a run could not be held to these ceilings: a budget does not exist, or a price is not
 * known. A pipeline's default budget is made here, if this is its first use. */
int budgets_check(struct core *core, const struct pipeline *pipeline,
                  const struct ceilings *ceilings, struct cause *cause, struct error *err);
/* The first of these names that a budget has, or NULL. */
const char *budgets_first_set(struct core *core, struct texts names);
/* Puts the run under that budget of its batch, from its next call on. NULL changes nothing. */
void budgets_join_batch(struct core *core, struct run *run, const char *name);
/* Keeps the budget of the run's unnamed batch, if it has one, until the run is pruned. */
void budgets_note_user(struct core *core, const struct run *run);

void budgets_hold(struct core *core, const struct call *call);
/* Starts a new day or month where one is due. Call it before emitting a call's outcome, so that the
 * record falls within the period that is charged for it. */
void budgets_roll_periods(struct core *core, const struct call *call);
/* Replaces the call's hold with its cost. `call` is a copy from before the outcome was emitted. */
void budgets_charge(struct core *core, const struct call *call,
                    const struct record_model_call *outcome);

/* Makes or changes a shared budget. What the terms leave out stays as it was, and so does what has
 * been spent. `peer` is the client that asks. */
void budgets_set(struct core *core, const struct budget_terms *terms, const char *peer);
/* Starts a shared budget's count again from zero. */
int budgets_reset(struct core *core, const char *name, struct cause *cause, struct error *err);
/* The row borrows from the ledger, and is valid until the next tick. */
int budgets_describe(struct core *core, const char *name, struct budget_row *row,
                     struct cause *cause, struct error *err);

/* Stores the budgets that have changed. */
void budgets_flush(struct core *core);
void budgets_forget_unused(struct core *core);
#endif
