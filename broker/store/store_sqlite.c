#include "broker/store/backend.h"

#include <errno.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <string.h>

#include "broker/store/spare_space.h"
#include "broker/store/wal_buffer.h"

/* Someone may be looking at the file with the sqlite3 shell. */
#define BUSY_TIMEOUT_MS 5000
/* At a time, so that no run waits long on it. */
#define SHRINK_PAGES 2000
/* On a full disk, the pages that move must fit in the spare space. */
#define SHRINK_PAGES_WHEN_FULL 256

/* What takes a journal from each format to the next. An empty file has format 0.
 *
 * `scope` is the narrowest enum run_scope that holds the run; `row` is a packed struct run_row.
 * `pruned` keeps seq rising when the latest records are deleted. */
static const char *const migrations[STORE_FORMAT] = {
    "CREATE TABLE records (seq INTEGER PRIMARY KEY, run INTEGER NOT NULL, body BLOB NOT NULL);"
    "CREATE INDEX records_by_run ON records (run);"
    "CREATE TABLE runs (number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, key TEXT,"
    "                   scope INTEGER NOT NULL, row BLOB NOT NULL, worker TEXT, wakes INTEGER);"
    "CREATE INDEX runs_by_worker ON runs (worker) WHERE worker IS NOT NULL;"
    "CREATE INDEX runs_by_waking ON runs (wakes) WHERE wakes IS NOT NULL;"
    "CREATE INDEX runs_by_key ON runs (key) WHERE key IS NOT NULL;"
    "CREATE INDEX runs_unfinished ON runs (number) WHERE scope < 2;"
    "CREATE INDEX runs_active ON runs (number) WHERE scope = 0;"
    "CREATE TABLE facts (name TEXT PRIMARY KEY, run INTEGER, body BLOB NOT NULL);"
    "CREATE INDEX facts_by_run ON facts (run) WHERE run IS NOT NULL;"
    "CREATE TABLE pruned (seq INTEGER NOT NULL); INSERT INTO pruned VALUES (0);",

    /* `check_at` is when to check that some run still uses the blob. It is NULL while one does. */
    "CREATE TABLE blobs (hash TEXT PRIMARY KEY, size INTEGER NOT NULL, stored INTEGER NOT NULL,"
    "                    check_at INTEGER);"
    "CREATE INDEX blobs_to_check ON blobs (check_at) WHERE check_at IS NOT NULL;"
    "CREATE TABLE chunks (hash TEXT, start INTEGER, body BLOB NOT NULL, PRIMARY KEY (hash, start));"
    "CREATE TABLE blob_uses (hash TEXT, run INTEGER, PRIMARY KEY (hash, run)) WITHOUT ROWID;"
    "CREATE INDEX blob_uses_by_run ON blob_uses (run);"
    /* A run is in one of the indexes by scope at most, so that fewer pages change with it. */
    "DROP INDEX runs_unfinished;"
    "CREATE INDEX runs_resting ON runs (number) WHERE scope = 1;",
};
G_STATIC_ASSERT(RUNS_ACTIVE == 0 && RUNS_UNFINISHED == 1 && RUNS_ALL == 2);

enum statement {
    BEGIN,
    COMMIT,
    APPEND,
    INDEX,
    PUT_FACT,
    DELETE_FACT,
    KEEP_SEQ,
    DELETE_RUN_RECORDS,
    DELETE_RUN_FACTS,
    MARK_RUN_BLOBS,
    DELETE_RUN_BLOB_USES,
    DELETE_RUN,
    PUT_BLOB,
    PUT_CHUNK,
    USE_BLOB,
    KEEP_BLOB,
    SWEEP_CHUNKS,
    SWEEP_BLOBS,
    KEEP_USED_BLOBS,
    BLOB,
    CHUNK,
    ALL_RECORDS,
    RECORDS_BY_ID,
    RECORDS_BY_KEY,
    ALL_RUNS,
    UNFINISHED_RUNS,
    ACTIVE_RUNS,
    RUNS_BY_PREFIX,
    RUNS_OF_WORKER,
    RUNS_OF_WORKERS,
    WAKING_RUNS,
    FACTS,
    STATEMENT_COUNT
};

#define IS_UNUSED                                                                                  \
    "check_at <= ?1 AND NOT EXISTS (SELECT 1 FROM blob_uses u WHERE u.hash = blobs.hash)"

static const char *const sql[STATEMENT_COUNT] = {
    [BEGIN] = "BEGIN IMMEDIATE",
    [COMMIT] = "COMMIT",
    [APPEND] = "INSERT INTO records VALUES (?1, ?2, ?3)",
    [INDEX] = "INSERT INTO runs VALUES (?1, ?2, ?3, ?4, ?5, ?6, nullif(?7, 0)) ON CONFLICT (number)"
              " DO UPDATE SET scope = ?4, row = ?5, worker = ?6, wakes = nullif(?7, 0)",
    [PUT_FACT] = "INSERT INTO facts VALUES (?1, nullif(?2, 0), ?3)"
                 " ON CONFLICT (name) DO UPDATE SET body = ?3",
    [DELETE_FACT] = "DELETE FROM facts WHERE name = ?1",
    [KEEP_SEQ] = "UPDATE pruned SET seq = max(seq,"
                 " (SELECT coalesce(max(seq), 0) FROM records WHERE run = ?1))",
    [DELETE_RUN_RECORDS] = "DELETE FROM records WHERE run = ?1",
    [DELETE_RUN_FACTS] = "DELETE FROM facts WHERE run = ?1",
    [MARK_RUN_BLOBS] = "UPDATE blobs SET check_at = coalesce(check_at, 0)"
                       " WHERE hash IN (SELECT hash FROM blob_uses WHERE run = ?1)",
    [DELETE_RUN_BLOB_USES] = "DELETE FROM blob_uses WHERE run = ?1",
    [DELETE_RUN] = "DELETE FROM runs WHERE number = ?1",
    [PUT_BLOB] = "REPLACE INTO blobs VALUES (?1, ?2, ?3, ?4)",
    [PUT_CHUNK] = "REPLACE INTO chunks VALUES (?1, ?2, ?3)",
    [USE_BLOB] = "INSERT OR IGNORE INTO blob_uses VALUES (?1, ?2)",
    [KEEP_BLOB] = "UPDATE blobs SET check_at = NULL WHERE hash = ?1 AND check_at IS NOT NULL",
    [SWEEP_CHUNKS] =
        "DELETE FROM chunks WHERE hash IN (SELECT hash FROM blobs WHERE " IS_UNUSED ")",
    [SWEEP_BLOBS] = "DELETE FROM blobs WHERE " IS_UNUSED,
    [KEEP_USED_BLOBS] = "UPDATE blobs SET check_at = NULL WHERE check_at <= ?1",
    [BLOB] = "SELECT size, stored, EXISTS (SELECT 1 FROM blob_uses WHERE hash = ?1 AND run = ?2)"
             " FROM blobs WHERE hash = ?1",
    [CHUNK] = "SELECT body FROM chunks WHERE hash = ?1 AND start = ?2",
    [ALL_RECORDS] = "SELECT body FROM records WHERE seq > ?1 ORDER BY seq",
    [RECORDS_BY_ID] = "SELECT body FROM records WHERE seq > ?1"
                      " AND run = (SELECT number FROM runs WHERE id = ?2) ORDER BY seq",
    [RECORDS_BY_KEY] = "SELECT body FROM records WHERE seq > ?1"
                       " AND run = (SELECT max(number) FROM runs WHERE key = ?2) ORDER BY seq",
    [ALL_RUNS] = "SELECT row FROM runs WHERE number < ?1 ORDER BY number DESC",
    [UNFINISHED_RUNS] = "SELECT row, number FROM runs INDEXED BY runs_active"
                        " WHERE number < ?1 AND scope = 0 UNION ALL"
                        " SELECT row, number FROM runs INDEXED BY runs_resting"
                        " WHERE number < ?1 AND scope = 1 ORDER BY number DESC",
    [ACTIVE_RUNS] = "SELECT row FROM runs INDEXED BY runs_active"
                    " WHERE number < ?1 AND scope = 0 ORDER BY number DESC",
    [RUNS_BY_PREFIX] = "SELECT row FROM runs WHERE +number < ?1 AND scope <= ?2"
                       " AND id >= ?3 AND id < ?3 || 'g' ORDER BY +number DESC",
    [RUNS_OF_WORKER] = "SELECT row FROM runs WHERE worker = ?1",
    [RUNS_OF_WORKERS] = "SELECT row FROM runs INDEXED BY runs_by_worker WHERE worker IS NOT NULL",
    [WAKING_RUNS] = "SELECT row FROM runs WHERE wakes IS NOT NULL ORDER BY wakes",
    [FACTS] = "SELECT body FROM facts WHERE name >= max(?1, ?2) AND name != ?2"
              " AND name < ?1 || char(1114111) ORDER BY name",
};

struct sqlite_store {
    struct store base;
    char *path;
    sqlite3 *db;
    sqlite3_stmt *statements[STATEMENT_COUNT];
    bool writing;           /* a transaction is open */
    bool shrunk;            /* in that transaction */
    int64_t bytes_appended; /* in that transaction */
    int64_t bytes_freed;    /* and not yet reported */
    struct spare_space *spare;
    bool opened_full;
};

/* Why a system call failed, or 0. After a commit, only the write-ahead log's file still knows. */
static int system_cause(sqlite3 *db)
{
    if (sqlite3_errcode(db) != SQLITE_IOERR && sqlite3_errcode(db) != SQLITE_CANTOPEN)
        return 0;
    int cause = sqlite3_system_errno(db);
    sqlite3_file *log = NULL;
    sqlite3_file_control(db, NULL, SQLITE_FCNTL_JOURNAL_POINTER, &log);
    if (!cause && log && log->pMethods)
        log->pMethods->xFileControl(log, SQLITE_FCNTL_LAST_ERRNO, &cause);
    return cause;
}

static int fail(struct sqlite_store *store, struct error *err)
{
    int code = sqlite3_errcode(store->db);
    int cause = system_cause(store->db);
    if (code == SQLITE_FULL || cause == ENOSPC || cause == EDQUOT || cause == EFBIG)
        store->base.fault = STORE_FAULT_FULL;
    return error_set(err, "journal %s: %s%s%s", store->path, sqlite3_errmsg(store->db),
                     cause ? ": " : "", cause ? strerror(cause) : "");
}

static int read_number(struct sqlite_store *store, const char *query, int64_t *number,
                       struct error *err)
{
    sqlite3_stmt *statement = NULL;
    int status = 0;
    if (sqlite3_prepare_v2(store->db, query, -1, &statement, NULL) == SQLITE_OK &&
        sqlite3_step(statement) == SQLITE_ROW)
        *number = sqlite3_column_int64(statement, 0);
    else
        status = fail(store, err);
    sqlite3_finalize(statement);
    return status;
}

/* SQLite would say only that it cannot open the file. It follows symbolic links before it
 * measures the path, and wants room for the longest of its suffixes. */
static int check_path_length(const char *path, struct error *err)
{
    g_autofree char *directory = g_path_get_dirname(path);
    g_autofree char *resolved = realpath(directory, NULL);
    size_t bytes_max = (size_t)sqlite3_vfs_find(NULL)->mxPathname - strlen("-journal") -
                       (strlen(path) - strlen(directory));
    if (!resolved || strlen(resolved) <= bytes_max)
        return 0;
    return error_set(err,
                     "the state directory's path is too long: it has %zu bytes, and SQLite allows "
                     "%zu; set TROUPE_HOME to a shorter one",
                     strlen(resolved), bytes_max);
}

/* In one transaction, so a kill leaves the journal whole in one format or the other. */
static int migrate(struct sqlite_store *store, int64_t format)
{
    g_autoptr(GString) script = g_string_new("BEGIN IMMEDIATE;");
    for (; format < STORE_FORMAT; format++)
        g_string_append(script, migrations[format]);
    g_string_append_printf(script, "PRAGMA user_version = %d; COMMIT", STORE_FORMAT);
    if (store->opened_full)
        spare_space_release(store->spare);
    return sqlite3_exec(store->db, script->str, NULL, NULL, NULL);
}

static int set_up(struct sqlite_store *store, struct error *err)
{
    int64_t format = 0;
    /* Counting its memory would cost SQLite a lock for each allocation. */
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    if (check_path_length(store->path, err) < 0)
        return -1;
    if (sqlite3_open_v2(store->path, &store->db,
                        SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX,
                        wal_buffer_vfs()) != SQLITE_OK)
        return fail(store, err);
    sqlite3_busy_timeout(store->db, BUSY_TIMEOUT_MS);
    /* With the file to itself, SQLite needs no second file for shared memory. Nor is there room to
     * overwrite deleted pages, which are cut off the file straight afterwards. */
    if (store->opened_full &&
        sqlite3_exec(store->db, "PRAGMA locking_mode = EXCLUSIVE; PRAGMA secure_delete = FAST",
                     NULL, NULL, NULL))
        return fail(store, err);
    if (read_number(store, "PRAGMA user_version", &format, err) < 0)
        return -1;
    if (store_check_format(store->path, format, err) < 0)
        return -1;
    /* auto_vacuum can be chosen only while the file is empty. Until the write-ahead log is on, only
     * the first page is written, so a rollback file would add nothing but six syncs. */
    if ((!format &&
         sqlite3_exec(store->db, "PRAGMA journal_mode = MEMORY; PRAGMA auto_vacuum = INCREMENTAL",
                      NULL, NULL, NULL)) ||
        sqlite3_exec(store->db,
                     "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA "
                     "journal_size_limit = 4194304",
                     NULL, NULL, NULL) ||
        (format < STORE_FORMAT && migrate(store, format)))
        return fail(store, err);
    for (int i = 0; i < STATEMENT_COUNT; i++)
        if (sqlite3_prepare_v2(store->db, sql[i], -1, &store->statements[i], NULL) != SQLITE_OK)
            return fail(store, err);
    return read_number(store,
                       "SELECT max(seq, (SELECT coalesce(max(seq), 0) FROM records)) FROM pruned",
                       &store->base.last_seq, err);
}

static void on_close(struct store *base)
{
    struct sqlite_store *store = (struct sqlite_store *)base;
    for (int i = 0; i < STATEMENT_COUNT; i++)
        sqlite3_finalize(store->statements[i]);
    sqlite3_close(store->db);
    spare_space_destroy(store->spare);
    g_free(store->path);
    g_free(store);
}

static void break_down(struct sqlite_store *store)
{
    if (!store->base.broken)
        fail(store, &store->base.failure);
    store->base.broken = true;
}

/* After one failure nothing more is written: SQLite may have rolled the transaction back. */
static void execute(struct sqlite_store *store, enum statement which)
{
    if (!store->base.broken && sqlite3_step(store->statements[which]) != SQLITE_DONE)
        break_down(store);
    sqlite3_reset(store->statements[which]);
}

static void begin(struct sqlite_store *store)
{
    if (!store->writing)
        execute(store, BEGIN);
    store->writing = true;
}

static void write_row(struct sqlite_store *store, enum statement which)
{
    begin(store);
    execute(store, which);
}

static void on_append(struct store *base, int64_t seq, int64_t run_number, struct bytes record)
{
    struct sqlite_store *store = (struct sqlite_store *)base;
    sqlite3_stmt *append = store->statements[APPEND];
    sqlite3_bind_int64(append, 1, seq);
    sqlite3_bind_int64(append, 2, run_number);
    sqlite3_bind_blob64(append, 3, record.data, record.size, SQLITE_STATIC);
    write_row(store, APPEND);
    store->bytes_appended += (int64_t)record.size;
}

static void on_index(struct store *base, const struct run_entry *entry, struct bytes packed)
{
    struct sqlite_store *store = (struct sqlite_store *)base;
    const struct run_row *row = &entry->row;
    sqlite3_stmt *index = store->statements[INDEX];
    sqlite3_bind_int64(index, 1, row->seq);
    sqlite3_bind_text(index, 2, row->id, -1, SQLITE_STATIC);
    sqlite3_bind_text(index, 3, entry->key, -1, SQLITE_STATIC);
    sqlite3_bind_int(index, 4, (int)entry->scope);
    sqlite3_bind_blob64(index, 5, packed.data, packed.size, SQLITE_STATIC);
    sqlite3_bind_text(index, 6, row->worker, -1, SQLITE_STATIC);
    sqlite3_bind_int64(index, 7, row->wakes);
    write_row(store, INDEX);
}

static void on_put(struct store *base, const char *name, int64_t run_number, struct bytes body)
{
    struct sqlite_store *store = (struct sqlite_store *)base;
    enum statement which = body.size ? PUT_FACT : DELETE_FACT;
    sqlite3_stmt *statement = store->statements[which];
    sqlite3_bind_text(statement, 1, name, -1, SQLITE_STATIC);
    if (body.size) {
        sqlite3_bind_int64(statement, 2, run_number);
        sqlite3_bind_blob64(statement, 3, body.data, body.size, SQLITE_STATIC);
    }
    write_row(store, which);
}

/* Copies the write-ahead log into the database, and cuts both files to size. If that cannot be
 * done now, a later checkpoint does it. */
static void checkpoint(struct sqlite_store *store)
{
    sqlite3_wal_checkpoint_v2(store->db, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
}

static void on_commit(struct store *base)
{
    struct sqlite_store *store = (struct sqlite_store *)base;
    if (store->writing)
        execute(store, COMMIT);
    if (store->shrunk && !store->base.broken)
        checkpoint(store);
    if (store->bytes_appended && !store->base.broken)
        spare_space_grow(store->spare, store->bytes_appended);
    store->writing = store->shrunk = false;
    store->bytes_appended = 0;
}

static void drop_free_pages(struct sqlite_store *store)
{
    int pages_max = store->opened_full ? SHRINK_PAGES_WHEN_FULL : SHRINK_PAGES;
    g_autofree char *vacuum = g_strdup_printf("PRAGMA incremental_vacuum(%d)", pages_max);
    int64_t free_pages = 0;
    int64_t page_bytes = 0;
    struct error unused;
    begin(store);
    if (store->base.broken ||
        read_number(store, "PRAGMA freelist_count", &free_pages, &unused) < 0 ||
        read_number(store, "PRAGMA page_size", &page_bytes, &unused) < 0)
        break_down(store);
    if (free_pages && store->opened_full)
        spare_space_release(store->spare);
    if (!store->base.broken && sqlite3_exec(store->db, vacuum, NULL, NULL, NULL))
        break_down(store);
    store->shrunk = true;
    store->bytes_freed += MIN(free_pages, pages_max) * page_bytes;
}

/* Runs each statement from `first` to `last`, with the one parameter that they all take. */
static void delete_rows(struct sqlite_store *store, enum statement first, enum statement last,
                        int64_t parameter)
{
    if (store->opened_full) {
        spare_space_release(store->spare);
        checkpoint(store);
    }
    for (enum statement which = first; which <= last; which++) {
        sqlite3_bind_int64(store->statements[which], 1, parameter);
        write_row(store, which);
    }
    if (store->opened_full) {
        drop_free_pages(store);
        on_commit(&store->base);
    }
}

static void on_delete_run(struct store *base, int64_t run_number)
{
    delete_rows((struct sqlite_store *)base, KEEP_SEQ, DELETE_RUN, run_number);
}

static void on_sweep_blobs(struct store *base, int64_t now_ms)
{
    delete_rows((struct sqlite_store *)base, SWEEP_CHUNKS, KEEP_USED_BLOBS, now_ms);
}

static int64_t on_shrink(struct store *base)
{
    struct sqlite_store *store = (struct sqlite_store *)base;
    drop_free_pages(store);
    int64_t bytes = store->bytes_freed;
    store->bytes_freed = 0;
    return bytes;
}

static void read_bodies(struct sqlite_store *store, sqlite3_stmt *statement, bytes_visitor *visit,
                        void *context)
{
    int step;
    while ((step = sqlite3_step(statement)) == SQLITE_ROW) {
        const void *data = sqlite3_column_blob(statement, 0);
        if (!visit(context, (struct bytes){data, (size_t)sqlite3_column_bytes(statement, 0)}))
            break;
    }
    if (step != SQLITE_ROW && step != SQLITE_DONE)
        break_down(store);
    sqlite3_reset(statement);
}

static void on_read_records(struct store *base, const struct record_query *query,
                            bytes_visitor *visit, void *context)
{
    struct sqlite_store *store = (struct sqlite_store *)base;
    const char *name = query->run ? query->run : query->key;
    enum statement which = query->run ? RECORDS_BY_ID : RECORDS_BY_KEY;
    sqlite3_stmt *statement = store->statements[name ? which : ALL_RECORDS];
    sqlite3_bind_int64(statement, 1, query->after_seq);
    if (name)
        sqlite3_bind_text(statement, 2, name, -1, SQLITE_STATIC);
    read_bodies(store, statement, visit, context);
}

static void on_read_facts(struct store *base, const struct fact_query *query, bytes_visitor *visit,
                          void *context)
{
    struct sqlite_store *store = (struct sqlite_store *)base;
    sqlite3_stmt *statement = store->statements[FACTS];
    sqlite3_bind_text(statement, 1, query->prefix, -1, SQLITE_STATIC);
    sqlite3_bind_text(statement, 2, query->after ? query->after : "", -1, SQLITE_STATIC);
    read_bodies(store, statement, visit, context);
}

static sqlite3_stmt *select_runs(struct sqlite_store *store, const struct run_query *query)
{
    static const enum statement by_scope[] = {
        [RUNS_ACTIVE] = ACTIVE_RUNS, [RUNS_UNFINISHED] = UNFINISHED_RUNS, [RUNS_ALL] = ALL_RUNS};
    if (query->selection == SELECT_WAKING)
        return store->statements[WAKING_RUNS];
    if (query->selection == SELECT_WORKER && !query->worker)
        return store->statements[RUNS_OF_WORKERS];
    if (query->selection == SELECT_WORKER) {
        sqlite3_bind_text(store->statements[RUNS_OF_WORKER], 1, query->worker, -1, SQLITE_STATIC);
        return store->statements[RUNS_OF_WORKER];
    }
    sqlite3_stmt *statement =
        store->statements[query->id_prefix ? RUNS_BY_PREFIX : by_scope[query->scope]];
    sqlite3_bind_int64(statement, 1, query->before_seq ? query->before_seq : INT64_MAX);
    if (query->id_prefix) {
        sqlite3_bind_int(statement, 2, (int)query->scope);
        sqlite3_bind_text(statement, 3, query->id_prefix, -1, SQLITE_STATIC);
    }
    return statement;
}

static void on_read_runs(struct store *base, const struct run_query *query, bytes_visitor *visit,
                         void *context)
{
    struct sqlite_store *store = (struct sqlite_store *)base;
    read_bodies(store, select_runs(store, query), visit, context);
}

/* Every statement about one blob takes its hash, and most take a number next. */
static sqlite3_stmt *bind_hash(struct sqlite_store *store, enum statement which, const char *hash,
                               int64_t number)
{
    sqlite3_stmt *statement = store->statements[which];
    sqlite3_bind_text(statement, 1, hash, -1, SQLITE_STATIC);
    if (sqlite3_bind_parameter_count(statement) > 1)
        sqlite3_bind_int64(statement, 2, number);
    return statement;
}

static void on_put_blob(struct store *base, const struct blob *blob, int64_t stored,
                        int64_t until_ms)
{
    struct sqlite_store *store = (struct sqlite_store *)base;
    sqlite3_stmt *statement = bind_hash(store, PUT_BLOB, blob->hash, blob->size);
    sqlite3_bind_int64(statement, 3, stored);
    sqlite3_bind_int64(statement, 4, until_ms);
    write_row(store, PUT_BLOB);
}

static void on_put_chunk(struct store *base, const char *hash, int64_t offset, struct bytes chunk)
{
    struct sqlite_store *store = (struct sqlite_store *)base;
    sqlite3_bind_blob64(bind_hash(store, PUT_CHUNK, hash, offset), 3, chunk.data, chunk.size,
                        SQLITE_STATIC);
    write_row(store, PUT_CHUNK);
    store->bytes_appended += (int64_t)chunk.size;
}

static void on_use_blob(struct store *base, const char *hash, int64_t run_number)
{
    struct sqlite_store *store = (struct sqlite_store *)base;
    for (enum statement which = USE_BLOB; which <= KEEP_BLOB; which++) {
        bind_hash(store, which, hash, run_number);
        write_row(store, which);
    }
}

static void on_read_blob(struct store *base, const char *hash, int64_t run_number,
                         struct blob_state *state)
{
    struct sqlite_store *store = (struct sqlite_store *)base;
    sqlite3_stmt *statement = bind_hash(store, BLOB, hash, run_number);
    int step = sqlite3_step(statement);
    if (step == SQLITE_ROW)
        *state = (struct blob_state){true, sqlite3_column_int64(statement, 0),
                                     sqlite3_column_int64(statement, 1),
                                     sqlite3_column_int(statement, 2)};
    else if (step != SQLITE_DONE)
        break_down(store);
    sqlite3_reset(statement);
}

static void on_read_chunk(struct store *base, const char *hash, int64_t offset,
                          bytes_visitor *visit, void *context)
{
    struct sqlite_store *store = (struct sqlite_store *)base;
    read_bodies(store, bind_hash(store, CHUNK, hash, offset), visit, context);
}

static struct store *open_file(const char *path, bool is_full, enum store_fault *fault,
                               struct error *err)
{
    static const struct backend backend = {
        on_close,    on_append,       on_index,     on_put,        on_delete_run, on_shrink,
        on_commit,   on_read_records, on_read_runs, on_read_facts, on_put_blob,   on_put_chunk,
        on_use_blob, on_sweep_blobs,  on_read_blob, on_read_chunk};
    struct sqlite_store *store = g_new(struct sqlite_store, 1);
    *store = (struct sqlite_store){
        {&backend}, g_strdup(path), .spare = spare_space_create(path), .opened_full = is_full};
    if (set_up(store, err) == 0)
        return &store->base;
    *fault = store->base.fault;
    on_close(&store->base);
    return NULL;
}

struct store *sqlite_open(const char *location, enum store_fault *fault, struct error *err)
{
    return open_file(location, false, fault, err);
}

struct store *sqlite_open_full(const char *path, struct error *err)
{
    return open_file(path, true, &(enum store_fault){0}, err);
}
