/* backend.h - what each kind of journal provides. store.h has the contracts. */
#ifndef BROKER_STORE_BACKEND_H
#define BROKER_STORE_BACKEND_H
#include "broker/store/record_row.h"
#include "broker/store/store.h"

/* The start of each back end's own struct. */
struct store {
    const struct backend *backend;
    int64_t last_seq;
    bool broken; /* something has failed, for the reason in `failure` */
    struct error failure;
    enum store_fault fault;

    /* Only store.c uses these. */
    struct record_row row; /* the records that the back end has not been given yet */
    struct blob_cache *blobs;
};

struct backend {
    void (*close)(struct store *store);
    /* A back end keeps rows of records, each under the seq of its last. See record_row.h. */
    void (*append)(struct store *store, int64_t seq, int64_t run_number, struct bytes row);
    void (*index)(struct store *store, const struct run_entry *entry, struct bytes row);
    void (*put)(struct store *store, const char *name, int64_t run_number, struct bytes body);
    void (*delete_run)(struct store *store, int64_t run_number);
    int64_t (*shrink)(struct store *store);
    void (*commit)(struct store *store);
    void (*read_records)(struct store *store, const struct record_query *query,
                         bytes_visitor *visit, void *context);
    void (*read_runs)(struct store *store, const struct run_query *query, bytes_visitor *visit,
                      void *context);
    void (*read_facts)(struct store *store, const struct fact_query *query, bytes_visitor *visit,
                       void *context);
    void (*put_blob)(struct store *store, const struct blob *blob, int64_t stored,
                     int64_t until_ms);
    void (*put_chunk)(struct store *store, const char *hash, int64_t offset, struct bytes chunk);
    void (*use_blob)(struct store *store, const char *hash, int64_t run_number);
    void (*sweep_blobs)(struct store *store, int64_t now_ms);
    void (*read_blob)(struct store *store, const char *hash, int64_t run_number,
                      struct blob_state *state);
    void (*read_chunk)(struct store *store, const char *hash, int64_t offset, bytes_visitor *visit,
                       void *context);
};

typedef struct store *store_opener(const char *location, enum store_fault *fault,
                                   struct error *err);
store_opener sqlite_open;
struct store *sqlite_open_full(const char *path, struct error *err);
store_opener postgres_open; /* in a module that is loaded when it is needed */

/* Fails for a format that this version cannot read. */
static inline int store_check_format(const char *name, int64_t format, struct error *err)
{
    if (format <= STORE_FORMAT)
        return 0;
    return error_set(err,
                     "journal %s was written by a newer troupe (format %" G_GINT64_FORMAT
                     ", and this one reads up to %d); upgrade, or use another TROUPE_HOME",
                     name, format, STORE_FORMAT);
}
#endif
