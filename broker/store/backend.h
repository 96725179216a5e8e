/* backend.h - what each kind of journal provides. store.h has the contracts. */
#ifndef BROKER_STORE_BACKEND_H
#define BROKER_STORE_BACKEND_H
#include "broker/store/store.h"

/* The start of each back end's own struct. */
struct store {
    const struct backend *backend;
    int64_t last_seq;
    bool broken; /* something has failed, for the reason in `failure` */
    struct error failure;
    enum store_fault fault;
};

struct backend {
    void (*close)(struct store *store);
    void (*append)(struct store *store, int64_t seq, int64_t run_number, struct bytes record);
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
};

struct store *sqlite_open(const char *path, enum store_fault *fault, struct error *err);
struct store *postgres_open(const char *url, enum store_fault *fault, struct error *err);

/* Fails for a format that this version cannot read. */
int store_check_format(const char *name, int64_t format, struct error *err);
#endif
