/* batch_earlier.h - asks the broker which of a batch's rows already have runs. */
#ifndef ACTORS_CLI_BATCH_EARLIER_H
#define ACTORS_CLI_BATCH_EARLIER_H
#include <stdio.h>

#include "actors/batch/rows.h"
#include "actors/client/blocking.h"
#include "common/base/id.h"

struct earlier_row {
    struct id run;     /* "" if the row has none */
    bool is_settled;   /* it is done or cancelled, and would not be run again */
    bool is_own_fault; /* it failed, and no provider or budget was to blame */
};

typedef struct earlier_rows {
    FILE *file;   /* a struct earlier_row for each row; NULL if nothing was asked */
    size_t stale; /* how many have answers from other instructions or another model */
} EarlierRows;

/* Asks about the first `count` rows. `scope` is from batch_name_scope. */
int earlier_rows_find(struct earlier_rows *earlier, struct client *client,
                      const struct msg_submit *submit, const char *scope, struct batch_rows *rows,
                      size_t count, struct error *err);
struct earlier_row earlier_rows_next(struct earlier_rows *earlier);
void earlier_rows_clear(struct earlier_rows *earlier);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(EarlierRows, earlier_rows_clear)
#endif
