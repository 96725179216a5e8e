/* instructions.h - whether two versions of a pipeline ask the same of the same models. Limits,
 * budgets, addresses and commands are not part of that. */
#ifndef COMMON_PIPELINE_INSTRUCTIONS_H
#define COMMON_PIPELINE_INSTRUCTIONS_H
#include "common/protocol/types.h"

/* Either may be NULL, for a participant that one version does not have. */
bool agent_has_same_instructions(const struct agent *a, const struct agent *b);
/* The same `task`, and the same defaults for the inputs that both have. */
bool pipeline_has_same_task(const struct pipeline *a, const struct pipeline *b);
/* The same task, and all participants with the same instructions in the same steps. */
bool pipeline_has_same_instructions(const struct pipeline *a, const struct pipeline *b);
#endif
