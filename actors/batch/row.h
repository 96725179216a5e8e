/* row.h - turns a table's row into the task, inputs and attachments of one run. */
#ifndef ACTORS_BATCH_ROW_H
#define ACTORS_BATCH_ROW_H
#include "actors/batch/columns.h"
#include "actors/client/attach.h"

typedef struct batch_row {
    struct arena *arena;
    size_t line;
    json_t *cells; /* as they are in the table */
    json_t *input; /* the same under the pipeline's names, converted to their declared types */
    json_t *id;    /* its own id, or else its number */
    bool has_own_id;
    const char *label; /* the id as plain text */

    /* As in struct msg_submit. */
    const char *task, *inputs;
    bool default_task;
    struct attachment_list attachments;

    const char *whole_task; /* what the run's task will be */
    const char *digest;     /* of all that the run is given */
    /* The attachments' content, which lasts only until the next row is made. */
    const struct attached *attached;
} BatchRow;

void batch_row_destroy(struct batch_row *row);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BatchRow, batch_row_destroy)

typedef struct row_maker RowMaker;

/* Borrows its arguments. */
struct row_maker *row_maker_create(const struct pipeline *pipeline, const struct row_rules *rules,
                                   struct table *table, struct error *err);
void row_maker_destroy(struct row_maker *maker);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RowMaker, row_maker_destroy)

/* Takes over the cells. NULL if the broker would refuse such a run. */
struct batch_row *row_make(struct row_maker *maker, struct table_row *source, struct error *err);

/* Adds a sentence, to be freed with g_free, if columns of the rows so far reach no participant. */
void row_maker_describe_unused(const struct row_maker *maker, GPtrArray *notes);
#endif
