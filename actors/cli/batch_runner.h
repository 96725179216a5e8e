/* batch_runner.h - runs a pipeline on a table's rows, a few at a time, and hands over the results
 * in the order of the rows. `batch` and `eval` are both built on it. */
#ifndef ACTORS_CLI_BATCH_RUNNER_H
#define ACTORS_CLI_BATCH_RUNNER_H
#include "actors/cli/batch_earlier.h"
#include "actors/cli/batch_tally.h"

struct batch_plan {
    const struct options *options;
    struct client *client;
    struct msg_submit submit; /* what all of its runs have in common */
    const char *scope;        /* from batch_name_scope */
    struct batch_rows *rows;
    size_t count;                 /* how many of them to run */
    struct earlier_rows *earlier; /* may be zeroed */
    const char *title;            /* precedes a row's id in messages, such as "row" */
    bool keeps_failures;          /* a row that failed by its own fault gets no second try */
    /* `page` is NULL for a row that was not started. A failure ends the batch. */
    int (*on_row)(void *context, const struct batch_row *row, const struct msg_result *page,
                  struct error *err);
    void *context;
};

/* Opens a client with a worker for as many runs at a time as the options ask for. */
struct client *batch_runner_connect(const struct options *options, struct error *err);

/* Adds the results to the tally, but leaves its total alone. If the tally has stopped already, no
 * run is started. False if some rows were not handed over, for the reason in the tally. */
bool batch_runner_run(const struct batch_plan *plan, struct batch_tally *tally);

/* Call it after the last run. A row that waits for a person may have been answered since. */
void batch_runner_leave(struct client *client, struct batch_tally *tally);
#endif
