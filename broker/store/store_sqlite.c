#include "broker/store/store.h"

#include <sqlite3.h>
#include <string.h>

/* Someone may be looking at the file with the sqlite3 shell. */
#define BUSY_TIMEOUT_MS 5000

/* `scope` is the narrowest enum run_scope that holds the run; `row` is a packed struct run_row. */
static const char schema[] =
    "BEGIN;"
    "CREATE TABLE records (seq INTEGER PRIMARY KEY, run INTEGER NOT NULL, body BLOB NOT NULL);"
    "CREATE INDEX records_by_run ON records (run);"
    "CREATE TABLE runs (number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, key TEXT,"
    "                   scope INTEGER NOT NULL, row BLOB NOT NULL);"
    "CREATE INDEX runs_by_key ON runs (key) WHERE key IS NOT NULL;"
    "CREATE INDEX runs_unfinished ON runs (number, scope) WHERE scope < 2;"
    "PRAGMA user_version = " G_STRINGIFY(STORE_FORMAT) "; COMMIT";
G_STATIC_ASSERT(RUNS_ACTIVE == 0 && RUNS_UNFINISHED == 1 && RUNS_ALL == 2);

enum statement {
    BEGIN,
    COMMIT,
    APPEND,
    INDEX,
    ALL_RECORDS,
    RECORDS_BY_ID,
    RECORDS_BY_KEY,
    ALL_RUNS,
    UNFINISHED_RUNS,
    RUNS_BY_PREFIX,
    STATEMENT_COUNT
};

static const char *const sql[STATEMENT_COUNT] = {
    [BEGIN] = "BEGIN IMMEDIATE",
    [COMMIT] = "COMMIT",
    [APPEND] = "INSERT INTO records VALUES (?1, ?2, ?3)",
    [INDEX] = "INSERT INTO runs VALUES (?1, ?2, ?3, ?4, ?5)"
              " ON CONFLICT (number) DO UPDATE SET scope = ?4, row = ?5",
    [ALL_RECORDS] = "SELECT body FROM records WHERE seq > ?1 ORDER BY seq",
    [RECORDS_BY_ID] = "SELECT body FROM records WHERE seq > ?1"
                      " AND run = (SELECT number FROM runs WHERE id = ?2) ORDER BY seq",
    [RECORDS_BY_KEY] = "SELECT body FROM records WHERE seq > ?1"
                       " AND run = (SELECT max(number) FROM runs WHERE key = ?2) ORDER BY seq",
    [ALL_RUNS] = "SELECT row FROM runs WHERE number < ?1 AND scope <= ?2 ORDER BY number DESC",
    [UNFINISHED_RUNS] = "SELECT row FROM runs INDEXED BY runs_unfinished"
                        " WHERE number < ?1 AND scope <= ?2 AND scope < 2 ORDER BY number DESC",
    [RUNS_BY_PREFIX] = "SELECT row FROM runs WHERE +number < ?1 AND scope <= ?2"
                       " AND id >= ?3 AND id < ?3 || 'g' ORDER BY +number DESC",
};

struct store {
    char *path;
    sqlite3 *db;
    sqlite3_stmt *statements[STATEMENT_COUNT];
    int64_t last_seq;
    bool writing; /* a transaction is open */
    bool broken;  /* a write has failed, for the reason in `failure` */
    struct error failure;
};

static int fail(const struct store *store, struct error *err)
{
    return error_set(err, "journal %s: %s", store->path, sqlite3_errmsg(store->db));
}

static int read_number(struct store *store, const char *query, int64_t *number, struct error *err)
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

static int set_up(struct store *store, struct error *err)
{
    int64_t format = 0;
    if (sqlite3_open_v2(store->path, &store->db,
                        SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX,
                        NULL) != SQLITE_OK)
        return fail(store, err);
    sqlite3_busy_timeout(store->db, BUSY_TIMEOUT_MS);
    if (read_number(store, "PRAGMA user_version", &format, err) < 0)
        return -1;
    if (format > STORE_FORMAT)
        return error_set(err,
                         "journal %s was written by a newer troupe (format %" G_GINT64_FORMAT
                         ", and this one reads up to %d); upgrade, or use another TROUPE_HOME",
                         store->path, format, STORE_FORMAT);
    /* auto_vacuum can be chosen only while the file is empty. */
    if ((!format &&
         sqlite3_exec(store->db, "PRAGMA auto_vacuum = INCREMENTAL", NULL, NULL, NULL)) ||
        sqlite3_exec(store->db, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL", NULL, NULL,
                     NULL) ||
        (!format && sqlite3_exec(store->db, schema, NULL, NULL, NULL)))
        return fail(store, err);
    for (int i = 0; i < STATEMENT_COUNT; i++)
        if (sqlite3_prepare_v2(store->db, sql[i], -1, &store->statements[i], NULL) != SQLITE_OK)
            return fail(store, err);
    return read_number(store, "SELECT coalesce(max(seq), 0) FROM records", &store->last_seq, err);
}

struct store *store_open(const char *path, struct error *err)
{
    struct store *store = g_new0(struct store, 1);
    store->path = g_strdup(path);
    if (set_up(store, err) == 0)
        return store;
    store_close(store);
    return NULL;
}

void store_close(struct store *store)
{
    if (!store)
        return;
    for (int i = 0; i < STATEMENT_COUNT; i++)
        sqlite3_finalize(store->statements[i]);
    sqlite3_close(store->db);
    g_free(store->path);
    g_free(store);
}

int64_t store_last_seq(const struct store *store)
{
    return store->last_seq;
}

/* After one failure nothing more is written: SQLite may have rolled the transaction back. */
static void execute(struct store *store, enum statement which)
{
    if (!store->broken && sqlite3_step(store->statements[which]) != SQLITE_DONE) {
        store->broken = true;
        fail(store, &store->failure);
    }
    sqlite3_reset(store->statements[which]);
}

static void write_row(struct store *store, enum statement which)
{
    if (!store->writing)
        execute(store, BEGIN);
    store->writing = true;
    execute(store, which);
}

void store_append(struct store *store, int64_t seq, int64_t run_number, struct bytes record)
{
    sqlite3_stmt *append = store->statements[APPEND];
    sqlite3_bind_int64(append, 1, seq);
    sqlite3_bind_int64(append, 2, run_number);
    sqlite3_bind_blob64(append, 3, record.data, record.size, SQLITE_STATIC);
    write_row(store, APPEND);
}

static enum run_scope scope_of(enum run_status status)
{
    switch (status) {
    case RUN_NONE:
    case RUN_QUEUED:
    case RUN_RUNNING:
        return RUNS_ACTIVE;
    case RUN_PAUSED:
        return RUNS_UNFINISHED;
    case RUN_DONE:
    case RUN_FAILED:
    case RUN_CANCELLED:
        break;
    }
    return RUNS_ALL;
}

void store_index(struct store *store, const struct run_row *row, const char *key)
{
    g_autoptr(GString) packed = g_string_sized_new(256);
    shape_pack(packed, &(struct part){run_row_shape(), row}, 1);
    sqlite3_stmt *index = store->statements[INDEX];
    sqlite3_bind_int64(index, 1, row->seq);
    sqlite3_bind_text(index, 2, row->id, -1, SQLITE_STATIC);
    sqlite3_bind_text(index, 3, key, -1, SQLITE_STATIC);
    sqlite3_bind_int(index, 4, (int)scope_of(row->status));
    sqlite3_bind_blob64(index, 5, packed->str, packed->len, SQLITE_STATIC);
    write_row(store, INDEX);
}

int store_commit(struct store *store, struct error *err)
{
    if (store->writing)
        execute(store, COMMIT);
    store->writing = false;
    return store->broken ? error_set(err, "%s", store->failure.text) : 0;
}

static int read_blobs(struct store *store, sqlite3_stmt *statement, record_visitor *visit,
                      void *context, struct error *err)
{
    int step;
    while ((step = sqlite3_step(statement)) == SQLITE_ROW) {
        const void *data = sqlite3_column_blob(statement, 0);
        if (!visit(context, (struct bytes){data, (size_t)sqlite3_column_bytes(statement, 0)}))
            break;
    }
    int status = step == SQLITE_ROW || step == SQLITE_DONE ? 0 : fail(store, err);
    sqlite3_reset(statement);
    return status;
}

int store_read_records(struct store *store, const struct record_query *query, record_visitor *visit,
                       void *context, struct error *err)
{
    const char *name = query->run ? query->run : query->key;
    enum statement which = query->run ? RECORDS_BY_ID : RECORDS_BY_KEY;
    sqlite3_stmt *statement = store->statements[name ? which : ALL_RECORDS];
    sqlite3_bind_int64(statement, 1, query->after_seq);
    if (name)
        sqlite3_bind_text(statement, 2, name, -1, SQLITE_STATIC);
    return read_blobs(store, statement, visit, context, err);
}

struct row_reading {
    row_visitor *visit;
    void *context;
    struct error *err;
    bool failed;
};

static bool read_row(void *context, struct bytes packed)
{
    struct row_reading *reading = context;
    struct run_row row;
    g_autoptr(Arena) arena = arena_create();
    g_autoptr(Unpacked) map = unpacked_create(packed, reading->err);
    reading->failed = !map || unpacked_read(map, run_row_shape(), &row, arena, reading->err) < 0;
    return !reading->failed && reading->visit(reading->context, &row);
}

int store_read_runs(struct store *store, const struct run_query *query, row_visitor *visit,
                    void *context, struct error *err)
{
    enum statement which = query->scope == RUNS_ALL ? ALL_RUNS : UNFINISHED_RUNS;
    sqlite3_stmt *statement = store->statements[query->id_prefix ? RUNS_BY_PREFIX : which];
    sqlite3_bind_int64(statement, 1, query->before_seq ? query->before_seq : INT64_MAX);
    sqlite3_bind_int(statement, 2, (int)query->scope);
    if (query->id_prefix)
        sqlite3_bind_text(statement, 3, query->id_prefix, -1, SQLITE_STATIC);
    struct row_reading reading = {visit, context, err, false};
    if (read_blobs(store, statement, read_row, &reading, err) < 0)
        return -1;
    return reading.failed ? error_set(err, "journal %s: bad index: %s", store->path, err->text) : 0;
}
