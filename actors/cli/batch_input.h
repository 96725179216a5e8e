/* batch_input.h - opens and checks the table that `batch` or `eval` is given, as the command line
 * describes it. */
#ifndef ACTORS_CLI_BATCH_INPUT_H
#define ACTORS_CLI_BATCH_INPUT_H
#include "actors/batch/result_table.h"
#include "actors/batch/rows.h"
#include "actors/cli/options.h"

typedef struct batch_input {
    struct row_rules rules;
    struct table *table;
    struct table_writer *out; /* or NULL */
} BatchInput;

struct pipelines LIST_OF(const struct pipeline *);

/* Start from a zeroed input, or one with only `rules.has_expectations`. The table is opened once
 * for all the pipelines that will read it. */
int batch_input_open(struct batch_input *input, const struct options *options,
                     struct pipelines pipelines, struct arena *arena, struct error *err);
void batch_input_clear(struct batch_input *input);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(BatchInput, batch_input_clear)

/* For struct row_checks. */
void batch_input_print_bad_row(void *context, const char *error);
/* Says which lines and columns reach no run. */
void batch_input_print_left_out(const struct batch_rows *rows);
#endif
