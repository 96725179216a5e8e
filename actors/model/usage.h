/* usage.h - a provider's token counts, in our terms. */
#ifndef ACTORS_MODEL_USAGE_H
#define ACTORS_MODEL_USAGE_H
#include "common/base/loose_json.h"
#include "common/protocol/types.h"

/* NULL if the counts are missing, partial or impossible: unknown is not zero. */
const struct usage *usage_read(enum api api, const json_t *counts, bool reports_cost,
                               struct arena *arena);
#endif
