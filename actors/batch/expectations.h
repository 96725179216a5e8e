/* expectations.h - compares a run's result with its case's expect_... columns. */
#ifndef ACTORS_BATCH_EXPECTATIONS_H
#define ACTORS_BATCH_EXPECTATIONS_H
#include "actors/batch/row.h"

struct scoring {
    struct table *table;
    const struct pipeline *pipeline;
    /* Or NULL. An expectation that it declares as an input is left for it to weigh. */
    const struct pipeline *judge;
};

/* Fails for a case that nothing would score, or whose expectation no result could meet. */
int expectations_check(const struct scoring *scoring, const struct batch_row *row,
                       struct error *err);

/* For a run that is done: the first expectation that it misses, in words; or NULL. In the arena. */
const char *expectations_miss(const struct scoring *scoring, const struct batch_row *row,
                              const struct result *result, struct arena *arena);
#endif
