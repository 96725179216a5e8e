/* batch_listing.h - folds the runs of each batch into one line of `troupe ps`. */
#ifndef ACTORS_CLI_BATCH_LISTING_H
#define ACTORS_CLI_BATCH_LISTING_H
#include "actors/client/blocking.h"

/* Appends the struct run_row of each batch's run, finished or not, newest first. A run that a later
 * one has replaced is left out. With a name, only that batch's are taken. */
int batch_listing_rows(struct client *client, const char *name, GArray *rows, struct arena *arena,
                       struct error *err);

struct batch_summary {
    size_t rows;
    const char *outcomes; /* "3 done, 1 paused (budget)" */
    int64_t started, turns;
    struct maybe_real cost_usd;
};

/* A table of struct batch_summary, which are in the arena. */
GHashTable *batch_listing_summarise(const GArray *rows, struct arena *arena);
/* Removes and returns the summary of the run's batch, so that each batch is shown once. */
const struct batch_summary *batch_listing_take(GHashTable *summaries, const struct run_row *row);
#endif
