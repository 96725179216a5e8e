/* record_row.h - how records are stored: several to a row, with nothing long stored twice.
 *
 * A row holds records of one run, with consecutive seqs, from one commit. A reply is in a model
 * call, in the end of its turn and in an output, and a tool's arguments are in three records too.
 * So a text that the row has already is stored as a reference to that. A pipeline is the same for
 * many runs, so it is stored as a blob. Reading gives back exactly the bytes that were added.
 *
 * A row of format 1 is one record as it is, and is read as such. */
#ifndef BROKER_STORE_RECORD_ROW_H
#define BROKER_STORE_RECORD_ROW_H
#include "broker/index.h"

/* Where a row keeps its blobs. */
struct row_blobs {
    /* Stores the content for that run, and returns its hash. */
    const char *(*put)(void *context, struct bytes content, int64_t run_number);
    /* Empty if there is no such blob. */
    struct bytes (*get)(void *context, const struct blob *blob);
    void *context;
};

/* A row that is being filled. */
struct record_row {
    GString *body; /* empty until it has a record */
    int64_t run_number, first_seq, last_seq;
    GArray *texts; /* where the long texts are in the body */
};

void record_row_init(struct record_row *row);
void record_row_clear(struct record_row *row);
void record_row_reset(struct record_row *row);

/* False, with nothing changed, if the record must start a new row. An empty row takes any. */
bool record_row_add(struct record_row *row, int64_t seq, int64_t run_number, struct bytes record,
                    const struct row_blobs *blobs);

/* Visits the records after that seq, and returns false if the visitor has. A damaged record is
 * visited as no bytes, which no reader takes for a record. */
bool record_row_read(struct bytes body, int64_t after_seq, const struct row_blobs *blobs,
                     bytes_visitor *visit, void *context);
#endif
