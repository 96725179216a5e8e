/* store.h - the journal: every record, an index of runs, and facts. Only the broker opens it.
 *
 * Writes join one transaction, which reads see, and are durable once store_commit returns. A read
 * or a write that fails is reported by that commit, so nothing that was decided on it gets out. */
#ifndef BROKER_STORE_STORE_H
#define BROKER_STORE_STORE_H
#include "broker/index.h"

/* The format that this version writes. It opens no later one. */
#define STORE_FORMAT 1

struct store;

enum store_fault {
    STORE_FAULT_OTHER,
    STORE_FAULT_UNAVAILABLE, /* the database is away, or another broker has it; try again later */
    STORE_FAULT_FULL,        /* an SQLite file has no room to grow; see store_open_full */
};

/* `location` is a postgresql:// URL, or the path of an SQLite file. Sets *fault on failure. */
struct store *store_open(const char *location, enum store_fault *fault, struct error *err);
/* Opens an SQLite journal whose disk is full, only to read it and to delete runs. Each deletion is
 * committed at once, since there may be no room for several. */
struct store *store_open_full(const char *path, struct error *err);
bool store_is_shared(const char *location);
void store_close(struct store *store);

/* Of the journal as it was opened. */
int64_t store_last_seq(const struct store *store);

void store_append(struct store *store, int64_t seq, int64_t run_number, struct bytes record);
void store_index(struct store *store, const struct run_entry *entry);
/* An empty body deletes the fact. Unless run_number is 0, it is deleted with that run. */
void store_put(struct store *store, const char *name, int64_t run_number, struct bytes body);
void store_delete_run(struct store *store, int64_t run_number);
/* Gives some of the room that deletions have freed back to the file system, and says how much. */
int64_t store_shrink(struct store *store);
int store_commit(struct store *store, struct error *err);
/* True if a commit has failed with STORE_FAULT_FULL. */
bool store_is_full(const struct store *store);

void store_read_records(struct store *store, const struct record_query *query, bytes_visitor *visit,
                        void *context);
void store_read_runs(struct store *store, const struct run_query *query, row_visitor *visit,
                     void *context);
void store_read_facts(struct store *store, const struct fact_query *query, bytes_visitor *visit,
                      void *context);
#endif
