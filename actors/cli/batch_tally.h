/* batch_tally.h - counts a batch's rows by outcome, and reports them. */
#ifndef ACTORS_CLI_BATCH_TALLY_H
#define ACTORS_CLI_BATCH_TALLY_H
#include "actors/cli/batch_name.h"
#include "actors/cli/describe.h"
#include "common/base/json.h"

typedef struct batch_tally {
    size_t total;    /* rows that were asked for */
    size_t finished; /* those that have a result */
    size_t done, cancelled, waiting, outcome_unknown;
    size_t reused;       /* their runs were started by an earlier batch of this name */
    json_t *outcomes;    /* counts of the rows that are not done, by their status in words */
    json_t *troubles;    /* for each kind of trouble, the first few rows that had it */
    struct error stop;   /* why no more rows were started, or "" */
    bool is_over_budget; /* its own */
    bool interrupted;
    enum exit_status status;
    struct spending spending;
} BatchTally;

void batch_tally_clear(struct batch_tally *tally);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(BatchTally, batch_tally_clear)

/* Adds one to a count in an object, and words all the counts: "3 done, 1 paused (budget)". */
void counts_add(json_t *counts, const char *outcome);
const char *counts_describe(json_t *counts, struct arena *arena);

/* Why a row is not done, or NULL. In the arena. */
const char *batch_row_trouble(const struct msg_result *page, struct arena *arena);
void batch_tally_add(struct batch_tally *tally, const char *row, const struct msg_result *page);

/* Prints what went wrong. The last line counts the rows, and gives the command that continues.
 * `noun` is what the rows are called. Returns the exit status. */
int batch_tally_complain(const struct batch_tally *tally, const char *noun, struct batch_name name,
                         const struct options *options);
#endif
