/* model_limits.h - what a pipeline's model can take and produce. */
#ifndef ACTORS_LOADER_MODEL_LIMITS_H
#define ACTORS_LOADER_MODEL_LIMITS_H
#include "common/protocol/types.h"

/* From its provider and name, sets its limits, its traits, and the reasoning that max_tokens does
 * not cap. What is not known is cleared. */
void model_limits_apply(struct model *model);

/* Unless the file gave max_tokens, sets the default, and how far that may shrink to fit a budget.
 * The model's limits, effort and request must be set. */
void model_limits_choose_cap(struct model *model);
#endif
