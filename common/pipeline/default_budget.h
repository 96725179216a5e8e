/* default_budget.h - the daily ceiling for work that nothing else would bound: a published
 * pipeline, which can be started any number of times, and an agent that repeats without end.
 *
 * It is an ordinary shared budget, named after the pipeline. The broker makes it on first use. */
#ifndef COMMON_PIPELINE_DEFAULT_BUDGET_H
#define COMMON_PIPELINE_DEFAULT_BUDGET_H
#include "common/protocol/types.h"

/* A copy of the pipeline that names its default budget. It is the original itself if that names a
 * shared budget, or if none of its participants can cost anything. */
const struct pipeline *pipeline_on_default_budget(const struct pipeline *pipeline,
                                                  struct arena *arena);

/* The terms with which its default budget is made. They borrow from the pipeline. */
struct budget_terms default_budget_terms(const struct pipeline *pipeline);

/* True if an agent has `every` and no `max_turns`. */
bool pipeline_repeats_without_end(const struct pipeline *pipeline);
#endif
