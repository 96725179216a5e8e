#include "broker/store/backend.h"

#include <dlfcn.h>

#include "broker/store/blob_cache.h"
#include "common/host/process.h"

bool store_is_shared(const char *location)
{
    return g_str_has_prefix(location, "postgresql://") || g_str_has_prefix(location, "postgres://");
}

/* The module is never unloaded. */
static store_opener *load_postgres(struct error *err)
{
    g_autofree char *path = process_sibling(POSTGRES_MODULE);
    void *module = dlopen(path, RTLD_NOW);
    store_opener *open_backend = module ? (store_opener *)dlsym(module, "postgres_open") : NULL;
    if (!open_backend)
        error_set(err, "cannot load the support for PostgreSQL: %s", dlerror());
    return open_backend;
}

static struct store *finish_opening(struct store *store)
{
    if (!store)
        return NULL;
    record_row_init(&store->row);
    store->row.last_seq = store->last_seq;
    store->blobs = blob_cache_create(store);
    return store;
}

struct store *store_open(const char *location, enum store_fault *fault, struct error *err)
{
    *fault = STORE_FAULT_OTHER;
    store_opener *open_backend = store_is_shared(location) ? load_postgres(err) : sqlite_open;
    return open_backend ? finish_opening(open_backend(location, fault, err)) : NULL;
}

struct store *store_open_full(const char *path, struct error *err)
{
    return finish_opening(sqlite_open_full(path, err));
}

void store_close(struct store *store)
{
    if (!store)
        return;
    record_row_clear(&store->row);
    blob_cache_destroy(store->blobs);
    store->backend->close(store);
}

int64_t store_last_seq(const struct store *store)
{
    return store->last_seq;
}

static void write_row(struct store *store)
{
    struct record_row *row = &store->row;
    if (row->body->len)
        store->backend->append(store, row->last_seq, row->run_number, bytes_of(row->body));
    record_row_reset(row);
}

void store_append(struct store *store, int64_t seq, int64_t run_number, struct bytes record)
{
    /* The back end's key would show this only for the last record of a row. */
    if (seq <= store->row.last_seq && !store->broken) {
        error_set(&store->failure, "the journal is already past seq %" G_GINT64_FORMAT, seq);
        store->broken = true;
    }
    struct row_blobs blobs = blob_cache_access(store->blobs);
    while (!record_row_add(&store->row, seq, run_number, record, &blobs))
        write_row(store);
}

void store_index(struct store *store, const struct run_entry *entry)
{
    g_autoptr(GString) packed = g_string_sized_new(256);
    shape_pack(packed, &(struct part){run_row_shape(), &entry->row}, 1);
    store->backend->index(store, entry, bytes_of(packed));
}

void store_put(struct store *store, const char *name, int64_t run_number, struct bytes body)
{
    store->backend->put(store, name, run_number, body);
}

void store_delete_run(struct store *store, int64_t run_number)
{
    write_row(store);
    store->backend->delete_run(store, run_number);
}

int64_t store_shrink(struct store *store)
{
    return store->backend->shrink(store);
}

int store_commit(struct store *store, struct error *err)
{
    write_row(store);
    store->backend->commit(store);
    return store->broken ? error_set(err, "%s", store->failure.text) : 0;
}

bool store_is_full(const struct store *store)
{
    return store->fault == STORE_FAULT_FULL;
}

struct record_reading {
    int64_t after_seq;
    struct row_blobs blobs;
    bytes_visitor *visit;
    void *context;
};

static bool read_records_of_row(void *context, struct bytes row)
{
    const struct record_reading *reading = context;
    return record_row_read(row, reading->after_seq, &reading->blobs, reading->visit,
                           reading->context);
}

void store_read_records(struct store *store, const struct record_query *query, bytes_visitor *visit,
                        void *context)
{
    struct record_reading reading = {query->after_seq, blob_cache_access(store->blobs), visit,
                                     context};
    write_row(store);
    store->backend->read_records(store, query, read_records_of_row, &reading);
}

void store_read_facts(struct store *store, const struct fact_query *query, bytes_visitor *visit,
                      void *context)
{
    store->backend->read_facts(store, query, visit, context);
}

void store_put_blob(struct store *store, const struct blob *blob, int64_t stored, int64_t until_ms)
{
    store->backend->put_blob(store, blob, stored, until_ms);
}

void store_put_chunk(struct store *store, const char *hash, int64_t offset, struct bytes chunk)
{
    store->backend->put_chunk(store, hash, offset, chunk);
}

void store_use_blob(struct store *store, const char *hash, int64_t run_number)
{
    store->backend->use_blob(store, hash, run_number);
}

void store_sweep_blobs(struct store *store, int64_t now_ms)
{
    blob_cache_empty(store->blobs);
    store->backend->sweep_blobs(store, now_ms);
}

void store_read_blob(struct store *store, const char *hash, int64_t run_number,
                     struct blob_state *state)
{
    store->backend->read_blob(store, hash, run_number, state);
}

void store_read_chunk(struct store *store, const char *hash, int64_t offset, bytes_visitor *visit,
                      void *context)
{
    store->backend->read_chunk(store, hash, offset, visit, context);
}

struct row_reading {
    row_visitor *visit;
    void *context;
};

/* One damaged row must not hide the others. */
static bool read_row(void *context, struct bytes packed)
{
    struct row_reading *reading = context;
    struct run_row row;
    struct error err;
    g_autoptr(Arena) arena = arena_create();
    if (shape_unpack(packed, run_row_shape(), &row, arena, &err) == 0)
        return reading->visit(reading->context, &row);
    log_line("the journal's index is damaged: %s", err.text);
    return true;
}

void store_read_runs(struct store *store, const struct run_query *query, row_visitor *visit,
                     void *context)
{
    store->backend->read_runs(store, query, read_row, &(struct row_reading){visit, context});
}
