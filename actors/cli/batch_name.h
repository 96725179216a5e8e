/* batch_name.h - a batch's name, and what is made from it: the keys by which the broker knows its
 * rows again, and the shared budget that is its ceiling. */
#ifndef ACTORS_CLI_BATCH_NAME_H
#define ACTORS_CLI_BATCH_NAME_H
#include "actors/cli/options.h"
#include "actors/client/blocking.h"

struct batch_name {
    const char *text;
    const char *shown; /* in `troupe ps` */
    bool is_new;       /* it was made up just now, so no row has an earlier run */
    bool is_isolated;  /* its rows are not those of the same batch in the real workspace */
};

/* It is --name; or else the path of `out`, which may be NULL; or else a new one. */
struct batch_name batch_name_choose(const struct options *options, const char *out,
                                    struct arena *arena);

/* What the keys of this pipeline's rows are made from. In the arena. */
const char *batch_name_scope(struct batch_name name, const struct msg_submit *submit,
                             struct arena *arena);
/* Caller frees. */
char *batch_row_key(const char *scope, const char *row_key);

/* Puts the submission under the batch's budget, after setting that to --budget if it was given. */
int batch_name_set_budget(struct batch_name name, const struct options *options,
                          struct client *client, struct msg_submit *submit, struct arena *arena,
                          struct error *err);

/* The command line that continues the batch, quoted for a shell. In the arena. */
const char *batch_name_command(struct batch_name name, const struct options *options,
                               struct arena *arena);
#endif
