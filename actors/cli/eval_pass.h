/* eval_pass.h - runs every case once on one variant, as a batch, and scores the results. A judge is
 * a second batch, whose rows are the answers. */
#ifndef ACTORS_CLI_EVAL_PASS_H
#define ACTORS_CLI_EVAL_PASS_H
#include "actors/batch/expectations.h"
#include "actors/cli/batch_input.h"
#include "actors/cli/batch_runner.h"
#include "actors/cli/eval_report.h"

struct variant {
    struct msg_submit submit;
    struct batch_rows *rows;
    struct scoring scoring;
    struct variant_score *score;
};

/* What all the passes of one eval share. */
struct eval {
    const struct options *options;
    struct arena *arena;
    struct client *client;
    struct batch_name name;
    struct batch_input *input;
    struct msg_submit judge; /* it has no pipeline without --judge */
    struct batch_tally *tally;
    struct eval_report report;
    const char *latest_run; /* NULL until a case has had one */
};

/* Adds to the variant's score, the tally and --out. `repeat` counts from 1. False if the eval
 * cannot go on, for the reason in the tally. */
bool eval_pass_run(struct eval *eval, const struct variant *variant, size_t repeat);
#endif
