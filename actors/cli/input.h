/* input.h - the text that a user hands over: tasks, attachments and a batch's rows. */
#ifndef ACTORS_CLI_INPUT_H
#define ACTORS_CLI_INPUT_H
#include <jansson.h>

#include "actors/cli/options.h"

#include "actors/cli/row_files.h"
#include "common/protocol/message.h"

/* Sets the task of a submission that has its pipeline. If none is typed, the pipeline's own is
 * used, or else standard input, or else a list of the inputs. */
int input_run_task(const struct options *options, struct attached *attached,
                   struct msg_submit *submit, struct arena *arena, struct error *err);

/* The prompt for `troupe send`, with its attachments. In the arena. */
const char *input_task(const struct options *options, struct attached *attached,
                       struct arena *arena, struct error *err);

struct batch_row {
    const char *id; /* JSON text: the row's own id, or else its line number */
    const char *task;
    const char *key;               /* the same for this row in any later version of the file */
    const struct row_files *files; /* or NULL */
};
struct batch_row_list LIST_OF(struct batch_row);

/* Reads and checks every row, so that a bad one is found before any money is spent. */
int input_batch(const char *path, struct batch_row_list *rows, struct arena *arena,
                struct error *err);
#endif
