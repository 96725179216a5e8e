/* store.h - the journal: every record, an index of runs, facts and blobs. Only the broker opens
 * it.
 *
 * Writes join one transaction, which reads see, and are durable once store_commit returns. A read
 * or a write that fails is reported by that commit, so nothing that was decided on it gets out. */
#ifndef BROKER_STORE_STORE_H
#define BROKER_STORE_STORE_H
#include "broker/index.h"

/* The format that this version writes. It opens no later one, and migrates an earlier one in a
 * single transaction. */
#define STORE_FORMAT 2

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

/* Each seq must be higher than the one before. */
void store_append(struct store *store, int64_t seq, int64_t run_number, struct bytes record);
void store_index(struct store *store, const struct run_entry *entry);
/* An empty body deletes the fact. Unless run_number is 0, it is deleted with that run. */
void store_put(struct store *store, const char *name, int64_t run_number, struct bytes body);
void store_delete_run(struct store *store, int64_t run_number);

/* Records how much of a blob has been stored. It is safe from store_sweep_blobs until that time. */
void store_put_blob(struct store *store, const struct blob *blob, int64_t stored, int64_t until_ms);
void store_put_chunk(struct store *store, const char *hash, int64_t offset, struct bytes chunk);
/* From now on the blob is kept for just as long as some run that uses it. */
void store_use_blob(struct store *store, const char *hash, int64_t run_number);
/* Deletes the blobs that no run uses, unless they are still safe. */
void store_sweep_blobs(struct store *store, int64_t now_ms);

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
/* Leaves *state as it is if there is no such blob. */
void store_read_blob(struct store *store, const char *hash, int64_t run_number,
                     struct blob_state *state);
/* Visits the chunk that starts at exactly that offset, if there is one. */
void store_read_chunk(struct store *store, const char *hash, int64_t offset, bytes_visitor *visit,
                      void *context);
#endif
