/* pipeline.h - questions about a submitted pipeline. */
#ifndef COMMON_PIPELINE_H
#define COMMON_PIPELINE_H
#include "common/protocol/types.h"

/* What its shape cannot say: that it has participants, that its steps name them, and its limits.
 * The rest of the code relies on this having passed. */
int pipeline_check(const struct pipeline *pipeline, struct error *err);

/* NULL if there is none of that name. */
const struct agent *pipeline_agent(const struct pipeline *pipeline, const char *name);

bool pipeline_equals(const struct pipeline *a, const struct pipeline *b);
/* The same steps, taken by participants of the same names and kinds. */
bool pipeline_has_same_flow(const struct pipeline *a, const struct pipeline *b);

/* "agent" or "command". */
const char *agent_kind(const struct agent *agent);
#endif
