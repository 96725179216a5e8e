#include "broker/core/ledger/ceilings.h"

#include "common/pipeline/default_budget.h"

static struct pipeline_budget budget_of(const struct pipeline *pipeline)
{
    return pipeline->budget ? *pipeline->budget : (struct pipeline_budget){0};
}

static const struct pipeline *inherit_budget(const struct pipeline *earlier,
                                             const struct pipeline *edited, struct arena *arena)
{
    struct pipeline_budget old = budget_of(earlier);
    struct pipeline_budget budget = budget_of(edited);
    bool drops_max = old.max_nanousd.known && !budget.max_nanousd.known;
    bool drops_shared = old.shared && !budget.shared;
    if (!drops_max && !drops_shared)
        return edited;
    if (drops_max)
        budget.max_nanousd = old.max_nanousd;
    if (drops_shared)
        budget.shared = old.shared;
    struct pipeline merged = *edited;
    merged.budget = &budget;
    return COPY(arena, pipeline, &merged);
}

struct run_terms ceilings_inherit(const struct run *earlier, struct run_terms asked,
                                  struct arena *arena)
{
    if (!earlier)
        return asked;
    asked.pipeline = inherit_budget(earlier->pipeline, asked.pipeline, arena);
    if (!asked.ceilings.max_nanousd.known)
        asked.ceilings.max_nanousd = earlier->account.ceilings.max_nanousd;
    if (!asked.ceilings.batch)
        asked.ceilings.batch = earlier->account.ceilings.batch;
    return asked;
}

struct run_terms ceilings_bound(struct run_terms terms, struct arena *arena)
{
    bool has_ceiling = terms.ceilings.max_nanousd.known || terms.ceilings.batch ||
                       budget_of(terms.pipeline).max_nanousd.known;
    if (!has_ceiling && pipeline_repeats_without_end(terms.pipeline))
        terms.pipeline = pipeline_on_default_budget(terms.pipeline, arena);
    return terms;
}

struct run_terms ceilings_reload(const struct run *run, struct run_terms asked, struct arena *arena)
{
    struct run_terms terms = ceilings_inherit(run, asked, arena);
    struct maybe_int old = budget_of(run->pipeline).max_nanousd;
    struct maybe_int new = budget_of(terms.pipeline).max_nanousd;
    bool is_edited = new.known && (!old.known || new.value != old.value);
    bool is_raised = old.known && new.value > old.value;
    if (!asked.ceilings.max_nanousd.known && is_edited &&
        (is_raised || new.value <= terms.ceilings.max_nanousd.value))
        terms.ceilings.max_nanousd = (struct maybe_int){0};
    return terms;
}
