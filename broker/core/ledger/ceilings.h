/* ceilings.h - which ceilings a run has after a later request. No request lifts a ceiling by
 * leaving it out: only a new amount, or the name of another shared budget, replaces one. */
#ifndef BROKER_CORE_LEDGER_CEILINGS_H
#define BROKER_CORE_LEDGER_CEILINGS_H
#include "broker/core/state/run.h"

struct run_terms {
    const struct pipeline *pipeline;
    struct ceilings ceilings;
};

/* What was asked for, with the earlier run's ceilings wherever it names none. `earlier` is the run
 * that is continued, forked or replaced, or NULL. The result borrows from all the arguments. */
struct run_terms ceilings_inherit(const struct run *earlier, struct run_terms asked,
                                  struct arena *arena);

/* The same for a reload, where an edit to the file's ceiling can also replace one that was given by
 * hand. An edit that tightens the file's ceiling never loosens the run's. */
struct run_terms ceilings_reload(const struct run *run, struct run_terms asked,
                                 struct arena *arena);

/* Puts a run on its default budget if it would otherwise repeat without end and with no ceiling. */
struct run_terms ceilings_bound(struct run_terms terms, struct arena *arena);
#endif
