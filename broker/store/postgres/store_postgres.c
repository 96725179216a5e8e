/* The broker that holds the advisory lock is the active one. Its writes go over the session that
 * has the lock, so they end with it; each transaction also checks an epoch, in case something
 * between here and the database keeps a session that it should not.
 *
 * Writes are pipelined, so a commit is one round trip however many records it has. */
#include "broker/store/backend.h"

#include <inttypes.h>
#include <libpq-fe.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"

#define LOCK "128034709926000" /* any number will do, so long as every broker uses it */
/* The database ends a session that says nothing for 10 s, so a frozen broker gives way. */
#define PING_MS 1000
#define PAGE_ROWS 128
#define PAGE " LIMIT " G_STRINGIFY(PAGE_ROWS)
#define UNANSWERED_MAX 4096
#define PARAMETERS_MAX 7

/* Statements are planned once, perhaps while the tables are empty. The planner is left only index
 * scans, which stop at the end of a page however the tables have grown since. */
static const char settings[] =
    "SET idle_session_timeout = '10s'; SET idle_in_transaction_session_timeout = '10s';"
    "SET client_min_messages = error; SET plan_cache_mode = force_generic_plan;"
    "SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off;"
    "SELECT set_config('synchronous_commit', 'on', false) WHERE "
    "current_setting('synchronous_commit') = 'off'";

/* As in store_sqlite.c. */
static const char *const migrations[STORE_FORMAT] = {
    "CREATE SCHEMA IF NOT EXISTS troupe;"
    "CREATE TABLE troupe.meta (format bigint NOT NULL, epoch bigint NOT NULL,"
    "    pruned bigint NOT NULL);"
    "INSERT INTO troupe.meta VALUES (1, 0, 0);"
    "CREATE TABLE troupe.records (seq bigint PRIMARY KEY, run bigint NOT NULL,"
    "    body bytea NOT NULL);"
    "CREATE INDEX ON troupe.records (run, seq);"
    "CREATE TABLE troupe.runs (number bigint PRIMARY KEY, id text COLLATE \"C\" NOT NULL UNIQUE,"
    "    key text COLLATE \"C\", scope int NOT NULL, body bytea NOT NULL, worker text,"
    "    wakes bigint);"
    "CREATE INDEX ON troupe.runs USING hash (key) WHERE key IS NOT NULL;"
    "CREATE INDEX ON troupe.runs (number) WHERE scope < 2;"
    "CREATE INDEX ON troupe.runs (number) WHERE scope = 0;"
    "CREATE INDEX ON troupe.runs (worker, number) WHERE worker IS NOT NULL;"
    "CREATE INDEX ON troupe.runs (wakes, number) WHERE wakes IS NOT NULL;"
    "CREATE TABLE troupe.facts (name text COLLATE \"C\" PRIMARY KEY, run bigint,"
    "    body bytea NOT NULL);"
    "CREATE INDEX ON troupe.facts (run) WHERE run IS NOT NULL;",

    "CREATE TABLE troupe.blobs (hash text COLLATE \"C\" PRIMARY KEY, size bigint NOT NULL,"
    "    stored bigint NOT NULL, check_at bigint);"
    "CREATE INDEX ON troupe.blobs (check_at) WHERE check_at IS NOT NULL;"
    "CREATE TABLE troupe.chunks (hash text COLLATE \"C\", start bigint, body bytea NOT NULL,"
    "    PRIMARY KEY (hash, start));"
    "CREATE TABLE troupe.blob_uses (hash text COLLATE \"C\", run bigint, PRIMARY KEY (hash, run));"
    "CREATE INDEX ON troupe.blob_uses (run);",
};

enum statement {
    BEGIN,
    FENCE,
    COMMIT,
    PING,
    APPEND,
    INDEX,
    PUT_FACT,
    DELETE_FACT,
    DELETE_RUN,
    PUT_BLOB,
    PUT_CHUNK,
    USE_BLOB,
    SWEEP_BLOBS,
    KEEP_USED_BLOBS,
    BLOB,
    CHUNK,
    ALL_RECORDS,
    RECORDS_BY_ID,
    RECORDS_BY_KEY,
    ACTIVE_RUNS,
    UNFINISHED_RUNS,
    ALL_RUNS,
    RUNS_BY_PREFIX,
    RUNS_OF_WORKER,
    RUNS_OF_WORKERS,
    WAKING_RUNS,
    FACTS,
    STATEMENT_COUNT
};

#define RUNS(where)                                                                                \
    "SELECT body, number::text FROM troupe.runs r WHERE number < $1 " where                        \
    " ORDER BY r.number DESC" PAGE

/* A write takes any bytes as $1. A read gives a body, and then what to pass as $1 for its next
 * page. */
static const char *const sql[STATEMENT_COUNT] = {
    [BEGIN] = "BEGIN",
    [FENCE] = "SELECT 1 / count(*) FROM (SELECT FROM troupe.meta WHERE epoch = $1 FOR SHARE) ours",
    [COMMIT] = "COMMIT",
    [PING] = "SELECT 1 / count(*) FROM troupe.meta WHERE epoch = $1",
    [APPEND] = "INSERT INTO troupe.records VALUES ($2, $3, $1)",
    [INDEX] = "INSERT INTO troupe.runs VALUES ($2, $3, $4, $5, $1, $6, nullif($7::bigint, 0))"
              " ON CONFLICT (number) DO UPDATE SET scope = excluded.scope, body = excluded.body,"
              " worker = excluded.worker, wakes = excluded.wakes",
    [PUT_FACT] = "INSERT INTO troupe.facts VALUES ($2, nullif($3::bigint, 0), $1)"
                 " ON CONFLICT (name) DO UPDATE SET body = excluded.body",
    [DELETE_FACT] = "DELETE FROM troupe.facts WHERE name = $1",
    [DELETE_RUN] =
        "WITH records AS (DELETE FROM troupe.records WHERE run = $1 RETURNING seq),"
        " facts AS (DELETE FROM troupe.facts WHERE run = $1),"
        " uses AS (DELETE FROM troupe.blob_uses WHERE run = $1 RETURNING hash),"
        " blobs AS (UPDATE troupe.blobs SET check_at = coalesce(check_at, 0)"
        "     WHERE hash = ANY (ARRAY(SELECT hash FROM uses))),"
        " runs AS (DELETE FROM troupe.runs WHERE number = $1)"
        " UPDATE troupe.meta SET pruned = greatest(pruned, (SELECT max(seq) FROM records))",
    [PUT_BLOB] =
        "INSERT INTO troupe.blobs VALUES ($1, $2, $3, $4) ON CONFLICT (hash) DO UPDATE"
        " SET size = excluded.size, stored = excluded.stored, check_at = excluded.check_at",
    [PUT_CHUNK] = "INSERT INTO troupe.chunks VALUES ($2, $3, $1)"
                  " ON CONFLICT (hash, start) DO UPDATE SET body = excluded.body",
    [USE_BLOB] = "WITH kept AS (UPDATE troupe.blobs SET check_at = NULL"
                 "     WHERE hash = $1 AND check_at IS NOT NULL)"
                 " INSERT INTO troupe.blob_uses VALUES ($1, $2) ON CONFLICT DO NOTHING",
    [SWEEP_BLOBS] = "WITH gone AS (DELETE FROM troupe.blobs b WHERE check_at <= $1 AND"
                    "     (SELECT run FROM troupe.blob_uses WHERE hash = b.hash LIMIT 1) IS NULL "
                    "RETURNING hash)"
                    " DELETE FROM troupe.chunks WHERE hash = ANY (ARRAY(SELECT hash FROM gone))",
    [KEEP_USED_BLOBS] = "UPDATE troupe.blobs SET check_at = NULL WHERE check_at <= $1",
    [BLOB] = "SELECT size::text, stored::text,"
             " (SELECT run FROM troupe.blob_uses WHERE hash = $1 AND run = $2)"
             " FROM troupe.blobs WHERE hash = $1",
    [CHUNK] = "SELECT body FROM troupe.chunks WHERE hash = $1 AND start = $2",
    [ALL_RECORDS] =
        "SELECT body, seq::text FROM troupe.records r WHERE seq > $1 ORDER BY r.seq" PAGE,
    [RECORDS_BY_ID] =
        "SELECT r.body, seq::text FROM troupe.records r WHERE (run, seq) > ((SELECT number FROM "
        "troupe.runs WHERE id = $2), $1)"
        " AND run <= (SELECT number FROM troupe.runs WHERE id = $2) ORDER BY run, r.seq" PAGE,
    [RECORDS_BY_KEY] = "WITH latest AS MATERIALIZED (SELECT max(number + 0) AS number FROM "
                       "troupe.runs WHERE key = $2)"
                       " SELECT r.body, seq::text FROM troupe.records r WHERE (run, seq) > "
                       "((SELECT number FROM latest), $1)"
                       " AND run <= (SELECT number FROM latest) ORDER BY run, r.seq" PAGE,
    [ACTIVE_RUNS] = RUNS("AND scope = 0"),
    [UNFINISHED_RUNS] = RUNS("AND scope < 2"),
    [ALL_RUNS] = RUNS(""),
    [RUNS_BY_PREFIX] = "SELECT body, number::text FROM troupe.runs r WHERE number + 0 < $1 AND id "
                       ">= $2 AND id < $2 || 'g'"
                       " AND scope <= $3 ORDER BY r.number + 0 DESC" PAGE,
    [RUNS_OF_WORKER] =
        "SELECT body, number::text FROM troupe.runs r WHERE (worker, number) > ($2, $1)"
        " AND worker <= $2 ORDER BY worker, r.number" PAGE,
    [RUNS_OF_WORKERS] =
        "SELECT body, number::text FROM troupe.runs r WHERE number + 0 < $1 AND worker IS NOT NULL"
        " ORDER BY r.number + 0 DESC" PAGE,
    [WAKING_RUNS] =
        "SELECT body, ARRAY[wakes, number]::text FROM troupe.runs WHERE wakes IS NOT NULL"
        " AND (wakes, number) > (($1::bigint[])[1], ($1::bigint[])[2]) ORDER BY wakes, number" PAGE,
    [FACTS] = "SELECT body, name FROM troupe.facts WHERE name > $1 AND name >= $2"
              " AND name < $3 ORDER BY name" PAGE,
};

struct postgres_store {
    struct store base;
    PGconn *connection;
    char *epoch;
    bool writing;
    size_t unanswered;
    int64_t heard_ms;
};

struct number {
    char text[24];
};

static struct number number(int64_t value)
{
    struct number result;
    g_snprintf(result.text, sizeof result.text, "%" PRId64, value);
    return result;
}

/* libpq's messages run over several lines. */
static int fail(const char *message, struct error *err)
{
    g_autofree char *line = g_strstrip(g_strdelimit(g_strdup(message), "\n\t", ' '));
    return error_set(err, "PostgreSQL: %s", line);
}

static void break_down(struct postgres_store *store, const PGresult *result)
{
    const char *state = result ? PQresultErrorField(result, PG_DIAG_SQLSTATE) : NULL;
    if (store->base.broken)
        return;
    store->base.broken = true;
    if (g_strcmp0(state, "22012") == 0) /* the fence's division by zero */
        fail("another broker has taken over", &store->base.failure);
    else
        fail(result ? PQresultErrorMessage(result) : PQerrorMessage(store->connection),
             &store->base.failure);
}

/* Waits for all that has been sent. Returns the last result, which the caller clears; or NULL. */
static PGresult *await_results(struct postgres_store *store)
{
    PGresult *last = NULL;
    if (!store->base.broken && !PQpipelineSync(store->connection))
        break_down(store, NULL);
    while (!store->base.broken) {
        PGresult *result = PQgetResult(store->connection);
        ExecStatusType status = PQresultStatus(result);
        if (status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK) {
            PQclear(last);
            last = result;
            continue;
        }
        if (result ? status != PGRES_PIPELINE_SYNC : PQstatus(store->connection) == CONNECTION_BAD)
            break_down(store, result);
        PQclear(result);
        if (status == PGRES_PIPELINE_SYNC)
            break;
    }
    store->unanswered = 0;
    store->heard_ms = clock_monotonic_ms();
    if (store->base.broken)
        g_clear_pointer(&last, PQclear);
    return last;
}

/* With a body, that is $1 and `texts` follow it. */
static void send_statement(struct postgres_store *store, enum statement which, struct bytes body,
                           const char *const *texts, int text_count)
{
    const char *values[PARAMETERS_MAX] = {body.data};
    int lengths[PARAMETERS_MAX] = {(int)body.size};
    int formats[PARAMETERS_MAX] = {body.size > 0};
    int count = body.size > 0;
    for (int i = 0; i < text_count; i++)
        values[count++] = texts[i];
    if (!store->base.broken && !PQsendQueryPrepared(store->connection, number(which).text, count,
                                                    values, lengths, formats, 1))
        break_down(store, NULL);
    store->unanswered++;
}

static void write_row(struct store *base, enum statement which, struct bytes body,
                      const char *const *texts, int text_count)
{
    struct postgres_store *store = (struct postgres_store *)base;
    if (!store->writing) {
        send_statement(store, BEGIN, (struct bytes){0}, NULL, 0);
        send_statement(store, FENCE, (struct bytes){0}, (const char *[]){store->epoch}, 1);
    }
    store->writing = true;
    send_statement(store, which, body, texts, text_count);
    if (store->unanswered >= UNANSWERED_MAX)
        PQclear(await_results(store));
}

static void on_append(struct store *store, int64_t seq, int64_t run_number, struct bytes record)
{
    write_row(store, APPEND, record, (const char *[]){number(seq).text, number(run_number).text},
              2);
}

static void on_index(struct store *store, const struct run_entry *entry, struct bytes packed)
{
    const struct run_row *row = &entry->row;
    write_row(store, INDEX, packed,
              (const char *[]){number(row->seq).text, row->id, entry->key,
                               number(entry->scope).text, row->worker, number(row->wakes).text},
              6);
}

static void on_put(struct store *store, const char *name, int64_t run_number, struct bytes body)
{
    write_row(store, body.size ? PUT_FACT : DELETE_FACT, body,
              (const char *[]){name, number(run_number).text}, body.size ? 2 : 1);
}

static void on_delete_run(struct store *store, int64_t run_number)
{
    write_row(store, DELETE_RUN, (struct bytes){0}, (const char *[]){number(run_number).text}, 1);
}

/* That is autovacuum's work. */
static int64_t on_shrink(UNUSED struct store *store)
{
    return 0;
}

static void on_commit(struct store *base)
{
    struct postgres_store *store = (struct postgres_store *)base;
    if (store->writing)
        send_statement(store, COMMIT, (struct bytes){0}, NULL, 0);
    else if (clock_monotonic_ms() - store->heard_ms >= PING_MS)
        send_statement(store, PING, (struct bytes){0}, (const char *[]){store->epoch}, 1);
    store->writing = false;
    if (store->unanswered)
        PQclear(await_results(store));
}

static void read_pages(struct store *base, enum statement which, const char **texts, int text_count,
                       bytes_visitor *visit, void *context)
{
    struct postgres_store *store = (struct postgres_store *)base;
    g_autofree char *from = NULL;
    for (bool more = true; more; texts[0] = from) {
        send_statement(store, which, (struct bytes){0}, texts, text_count);
        PGresult *page = await_results(store);
        int rows = page ? PQntuples(page) : 0;
        int row = 0;
        while (row < rows && visit(context, (struct bytes){PQgetvalue(page, row, 0),
                                                           (size_t)PQgetlength(page, row, 0)}))
            row++;
        more = row == PAGE_ROWS;
        g_free(from);
        from = more ? g_strdup(PQgetvalue(page, row - 1, 1)) : NULL;
        PQclear(page);
    }
}

static void on_read_records(struct store *store, const struct record_query *query,
                            bytes_visitor *visit, void *context)
{
    const char *name = query->run ? query->run : query->key;
    enum statement which = query->run ? RECORDS_BY_ID : RECORDS_BY_KEY;
    read_pages(store, name ? which : ALL_RECORDS,
               (const char *[]){number(query->after_seq).text, name}, name ? 2 : 1, visit, context);
}

static void on_read_runs(struct store *store, const struct run_query *query, bytes_visitor *visit,
                         void *context)
{
    struct number before = number(query->before_seq ? query->before_seq : INT64_MAX);
    if (query->selection == SELECT_WAKING)
        read_pages(store, WAKING_RUNS, (const char *[]){"{0,0}"}, 1, visit, context);
    else if (query->selection == SELECT_WORKER && query->worker)
        read_pages(store, RUNS_OF_WORKER, (const char *[]){"0", query->worker}, 2, visit, context);
    else if (query->selection == SELECT_WORKER)
        read_pages(store, RUNS_OF_WORKERS, (const char *[]){before.text}, 1, visit, context);
    else if (query->id_prefix)
        read_pages(store, RUNS_BY_PREFIX,
                   (const char *[]){before.text, query->id_prefix, number(query->scope).text}, 3,
                   visit, context);
    else
        read_pages(store, ACTIVE_RUNS + query->scope, (const char *[]){before.text}, 1, visit,
                   context);
}

static void on_read_facts(struct store *store, const struct fact_query *query, bytes_visitor *visit,
                          void *context)
{
    g_autofree char *end = g_strconcat(query->prefix, "\U0010FFFF", NULL);
    read_pages(store, FACTS, (const char *[]){query->after ? query->after : "", query->prefix, end},
               3, visit, context);
}

static void on_put_blob(struct store *store, const struct blob *blob, int64_t stored,
                        int64_t until_ms)
{
    write_row(store, PUT_BLOB, (struct bytes){0},
              (const char *[]){blob->hash, number(blob->size).text, number(stored).text,
                               number(until_ms).text},
              4);
}

static void on_put_chunk(struct store *store, const char *hash, int64_t offset, struct bytes chunk)
{
    write_row(store, PUT_CHUNK, chunk, (const char *[]){hash, number(offset).text}, 2);
}

static void on_use_blob(struct store *store, const char *hash, int64_t run_number)
{
    write_row(store, USE_BLOB, (struct bytes){0}, (const char *[]){hash, number(run_number).text},
              2);
}

static void on_sweep_blobs(struct store *store, int64_t now_ms)
{
    for (enum statement which = SWEEP_BLOBS; which <= KEEP_USED_BLOBS; which++)
        write_row(store, which, (struct bytes){0}, (const char *[]){number(now_ms).text}, 1);
}

/* NULL unless there is such a row. The caller clears it. */
static PGresult *read_by_hash(struct store *base, enum statement which, const char *hash,
                              int64_t parameter)
{
    struct postgres_store *store = (struct postgres_store *)base;
    send_statement(store, which, (struct bytes){0}, (const char *[]){hash, number(parameter).text},
                   2);
    PGresult *result = await_results(store);
    if (!PQntuples(result))
        g_clear_pointer(&result, PQclear);
    return result;
}

static void on_read_blob(struct store *store, const char *hash, int64_t run_number,
                         struct blob_state *state)
{
    PGresult *row = read_by_hash(store, BLOB, hash, run_number);
    if (row)
        *state =
            (struct blob_state){true, strtoll(PQgetvalue(row, 0, 0), NULL, 10),
                                strtoll(PQgetvalue(row, 0, 1), NULL, 10), !PQgetisnull(row, 0, 2)};
    PQclear(row);
}

static void on_read_chunk(struct store *store, const char *hash, int64_t offset,
                          bytes_visitor *visit, void *context)
{
    PGresult *row = read_by_hash(store, CHUNK, hash, offset);
    if (row)
        visit(context, (struct bytes){PQgetvalue(row, 0, 0), (size_t)PQgetlength(row, 0, 0)});
    PQclear(row);
}

static void on_close(struct store *base)
{
    struct postgres_store *store = (struct postgres_store *)base;
    PQfinish(store->connection);
    g_free(store->epoch);
    g_free(store);
}

/* Sets *value, if it is given, to the first column of the last statement. */
static int execute(PGconn *connection, const char *statements, int64_t *value, struct error *err)
{
    PGresult *result = PQexec(connection, statements);
    bool succeeded =
        PQresultStatus(result) == PGRES_COMMAND_OK || PQresultStatus(result) == PGRES_TUPLES_OK;
    if (succeeded && value)
        *value = PQntuples(result) ? strtoll(PQgetvalue(result, 0, 0), NULL, 10) : 0;
    PQclear(result);
    return succeeded ? 0 : fail(PQerrorMessage(connection), err);
}

/* Statements that are sent as one query are one transaction, so a kill leaves the journal whole in
 * one format or the other. */
static int migrate(PGconn *connection, int64_t format, struct error *err)
{
    g_autoptr(GString) script = g_string_new(NULL);
    for (; format < STORE_FORMAT; format++)
        g_string_append(script, migrations[format]);
    g_string_append_printf(script, "UPDATE troupe.meta SET format = %d", STORE_FORMAT);
    return execute(connection, script->str, NULL, err);
}

static int take_over(struct postgres_store *store, enum store_fault *fault, struct error *err)
{
    PGconn *connection = store->connection;
    int64_t is_ours = 0, exists = 0, format = 0, epoch = 0;
    const char *encoding = PQparameterStatus(connection, "server_encoding");
    /* SQL_ASCII keeps whatever bytes it is given. */
    if (g_strcmp0(encoding, "UTF8") != 0 && g_strcmp0(encoding, "SQL_ASCII") != 0)
        return error_set(err,
                         "the database %s cannot hold every character; make one with `createdb "
                         "--encoding UTF8 --template template0`",
                         PQdb(connection));
    if (execute(connection, settings, NULL, err) < 0 ||
        execute(connection, "SELECT pg_try_advisory_lock(" LOCK ")::int", &is_ours, err) < 0)
        return -1;
    if (!is_ours) {
        *fault = STORE_FAULT_UNAVAILABLE;
        return error_set(err, "another broker is active on this journal");
    }
    if (execute(connection, "SELECT count(to_regclass('troupe.meta'))", &exists, err) < 0 ||
        (exists && execute(connection, "SELECT format FROM troupe.meta", &format, err) < 0) ||
        store_check_format(PQdb(connection), format, err) < 0 ||
        (format < STORE_FORMAT && migrate(connection, format, err) < 0) ||
        execute(connection, "UPDATE troupe.meta SET epoch = epoch + 1 RETURNING epoch", &epoch,
                err) < 0 ||
        execute(connection,
                "SELECT greatest(pruned, (SELECT max(seq) FROM troupe.records)) FROM troupe.meta",
                &store->base.last_seq, err) < 0)
        return -1;
    store->epoch = g_strdup(number(epoch).text);
    PQenterPipelineMode(connection);
    for (int i = 0; i < STATEMENT_COUNT; i++)
        PQsendPrepare(connection, number(i).text, sql[i], 0, NULL);
    PQclear(await_results(store));
    return store->base.broken ? error_set(err, "%s", store->base.failure.text) : 0;
}

struct store *postgres_open(const char *location, enum store_fault *fault, struct error *err)
{
    static const struct backend backend = {
        on_close,    on_append,       on_index,     on_put,        on_delete_run, on_shrink,
        on_commit,   on_read_records, on_read_runs, on_read_facts, on_put_blob,   on_put_chunk,
        on_use_blob, on_sweep_blobs,  on_read_blob, on_read_chunk};
    /* The URL comes last, so that it can override the rest. */
    const char *keywords[] = {"application_name",     "client_encoding", "connect_timeout",
                              "tcp_user_timeout",     "keepalives_idle", "keepalives_interval",
                              "target_session_attrs", "dbname",          NULL};
    const char *values[] = {"troupe", "UTF8", "5", "10000", "5", "1", "read-write", location, NULL};
    PQconninfoOption *parsed = PQconninfoParse(location, NULL);
    if (!parsed) {
        error_set(err,
                  "the store's URL is not valid; write it like postgresql://USER@HOST/DATABASE");
        return NULL;
    }
    PQconninfoFree(parsed);
    struct postgres_store *store = g_new(struct postgres_store, 1);
    *store = (struct postgres_store){{&backend}, PQconnectdbParams(keywords, values, 1)};
    if (PQstatus(store->connection) != CONNECTION_OK)
        fail(PQerrorMessage(store->connection), err);
    else if (take_over(store, fault, err) == 0)
        return &store->base;
    if (PQstatus(store->connection) != CONNECTION_OK)
        *fault = STORE_FAULT_UNAVAILABLE;
    on_close(&store->base);
    return NULL;
}
