/* rows.h - a table's rows for one pipeline. All of them are checked first, so that a bad one is
 * found before any money is spent. They are then read again, one at a time. */
#ifndef ACTORS_BATCH_ROWS_H
#define ACTORS_BATCH_ROWS_H
#include "actors/batch/row.h"

typedef struct batch_rows BatchRows;

struct row_checks {
    /* Gets each bad row's error, which begins with its file and line. */
    void (*on_bad_row)(void *context, const char *error);
    /* A further check of each good row, or NULL. */
    int (*check)(void *context, const struct batch_row *row, struct error *err);
    void *context;
};

/* Fails if any row is bad, or if there is none. Borrows all but the checks. */
struct batch_rows *batch_rows_check(struct table *table, const struct pipeline *pipeline,
                                    const struct row_rules *rules, const struct row_checks *checks,
                                    struct error *err);
void batch_rows_destroy(struct batch_rows *rows);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BatchRows, batch_rows_destroy)

size_t batch_rows_count(const struct batch_rows *rows);
/* Adds sentences, to be freed with g_free, on the lines and columns that reach no run. */
void batch_rows_describe_left_out(const struct batch_rows *rows, GPtrArray *notes);

/* After a rewind, call only one of the two functions below, at most once for each row. */
void batch_rows_rewind(struct batch_rows *rows);
/* A row's key is the same in any later version of the file. It lasts until the next call. */
const char *batch_rows_next_key(struct batch_rows *rows, struct error *err);
/* The caller owns the row. Fails if a file that it names has changed since the check. */
struct batch_row *batch_rows_next(struct batch_rows *rows, const char **key, struct error *err);
#endif
