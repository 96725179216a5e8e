/* model_limits.h - what a pipeline's model can take and produce. */
#ifndef ACTORS_LOADER_MODEL_LIMITS_H
#define ACTORS_LOADER_MODEL_LIMITS_H
#include "common/protocol/types.h"

/* From its provider and name, sets its limits, its traits, and the reasoning that max_tokens does
 * not cap. What is not known is cleared. */
void model_limits_apply(struct model *model);
#endif
