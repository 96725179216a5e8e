/* result_table.h - the file that --out names: each row's own columns, and what came of it. */
#ifndef ACTORS_BATCH_RESULT_TABLE_H
#define ACTORS_BATCH_RESULT_TABLE_H
#include "actors/batch/row.h"
#include "actors/table/writer.h"

#define STATUS_NOT_STARTED "not_started"

struct table_writer *result_table_open(const char *path, struct error *err);

/* `result` is NULL for a row that was not started. `trouble` says why it is not done, and `extra`
 * is an object of further columns; each may be NULL. */
int result_table_add(struct table_writer *writer, const struct batch_row *row,
                     const struct result *result, const char *trouble, json_t *extra,
                     struct error *err);
#endif
