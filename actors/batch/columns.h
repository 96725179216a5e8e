/* columns.h - what each of a table's columns means to a pipeline. */
#ifndef ACTORS_BATCH_COLUMNS_H
#define ACTORS_BATCH_COLUMNS_H
#include "actors/table/reader.h"
#include "common/protocol/types.h"

#define TASK_COLUMN "task"
#define ATTACH_COLUMN "attach"
#define EXPECTATION_PREFIX "expect_"

/* How the user wants rows to become runs. Every member may be NULL. */
struct row_rules {
    const char *id_column; /* in place of "id" */
    const char *task;      /* a template, in which every column is an input */
    json_t *settings;      /* an object of texts, for the inputs that a row leaves out */
    const char *folder;    /* where else to look for the files that rows name */
    bool has_expectations; /* columns named expect_... must not reach the pipeline */
    bool task_is_plain;    /* "task" is a column like any other */
};

typedef struct columns Columns;

/* Borrows both. Fails if the rules do not suit the pipeline. */
struct columns *columns_create(const struct pipeline *pipeline, const struct row_rules *rules,
                               struct error *err);
void columns_destroy(struct columns *columns);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Columns, columns_destroy)

/* Adds the names that it looks for. The sets free their keys with g_free. */
void columns_add_hints(const struct columns *columns, struct header_hints hints);
/* Fails if a delimited table has no column for a name that is required. */
int columns_check_header(const struct columns *columns, const struct table *table,
                         struct error *err);

/* The name that the pipeline or the rules have for a heading, or NULL if they have none. */
const char *columns_name(struct columns *columns, const char *heading, const json_t *cells);
const char *columns_id(const struct columns *columns);
/* The heading, which need not be in lower case, is that of an expectation. */
bool column_is_expectation(const char *heading);
#endif
