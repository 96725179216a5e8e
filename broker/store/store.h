/* store.h - the journal: every record, and an index of runs. Only the broker opens it.
 *
 * Writes join one transaction, which reads see, and are durable once store_commit returns. A
 * write that fails is reported by that commit. */
#ifndef BROKER_STORE_STORE_H
#define BROKER_STORE_STORE_H
#include "common/protocol/types.h"

/* The format that this version writes. It opens no later one. */
#define STORE_FORMAT 1

struct store;

struct store *store_open(const char *path, struct error *err);
void store_close(struct store *store);

/* Of the journal as it was opened. */
int64_t store_last_seq(const struct store *store);

void store_append(struct store *store, int64_t seq, int64_t run_number, struct bytes record);
void store_index(struct store *store, const struct run_row *row, const char *key);
int store_commit(struct store *store, struct error *err);

/* Visitors borrow what they are given, and return false to end the reading. */
typedef bool record_visitor(void *context, struct bytes record);
typedef bool row_visitor(void *context, const struct run_row *row);

/* Of one run, named by id or as the latest with a key; with neither, of all. Oldest first. */
struct record_query {
    const char *run;
    const char *key;
    int64_t after_seq;
};
int store_read_records(struct store *store, const struct record_query *query, record_visitor *visit,
                       void *context, struct error *err);

enum run_scope { RUNS_ACTIVE, RUNS_UNFINISHED, RUNS_ALL };

/* Newest first. */
struct run_query {
    enum run_scope scope;
    const char *id_prefix; /* or NULL */
    int64_t before_seq;    /* or 0 */
};
int store_read_runs(struct store *store, const struct run_query *query, row_visitor *visit,
                    void *context, struct error *err);
#endif
