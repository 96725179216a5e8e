/* What store.h promises, checked in the same way for every kind of journal.
 *
 * usage: store_contract_test [URL]
 * It uses an SQLite file, or else the PostgreSQL database at the URL, whose journal it deletes. */
#include "tests/unit/unit.h"

#include <glib/gstdio.h>
#include <libpq-fe.h>

#include "broker/store/store.h"
#include "common/host/process.h"
#include "common/protocol/blob.h"
#include "common/protocol/record.h"

/* More than a page of PostgreSQL's reads, and more than it leaves unanswered while writing. */
#define MANY 5000

static const char *location;
static struct store *store;

static struct bytes text(const char *value)
{
    return (struct bytes){value, strlen(value)};
}

static void commit(void)
{
    struct error err;
    if (store_commit(store, &err) < 0)
        fail_msg("%s", err.text);
}

/* PostgreSQL lets go of a closed session's lock a moment later. */
static void reopen(void)
{
    store_close(store);
    struct error err;
    enum store_fault fault;
    while (!(store = store_open(location, &fault, &err)))
        if (fault != STORE_FAULT_UNAVAILABLE)
            fail_msg("%s", err.text);
}

static void index_run(const char *id, int64_t number, enum run_scope scope, const char *key,
                      const char *worker, int64_t wakes)
{
    struct run_row row = {.id = id,
                          .name = "p",
                          .status = RUN_DONE,
                          .task = "",
                          .wakes = wakes,
                          .worker = worker,
                          .seq = number};
    store_index(store, &(struct run_entry){.row = row, .key = key, .scope = scope});
}

static void delete_journal(void)
{
    g_clear_pointer(&store, store_close);
    if (store_is_shared(location)) {
        PGconn *connection = PQconnectdb(location);
        PQclear(PQexec(connection,
                       "SET client_min_messages = error; DROP SCHEMA IF EXISTS troupe CASCADE"));
        PQfinish(connection);
        return;
    }
    g_autofree char *beside = g_path_get_dirname(location);
    g_autofree char *spare = g_build_filename(beside, "spare-space", NULL);
    g_unlink(location);
    g_unlink(spare);
}

/* Writes, but does not commit, the journal that every test starts from. */
static int write_sample(UNUSED void **state)
{
    delete_journal();
    reopen();
    static const struct {
        int64_t run_number;
        const char *body;
    } records[] = {{1, "a1"}, {2, "b1"}, {1, "a2"}, {4, "c1"}, {5, "d1"}, {2, "b2"}, {5, "d2"}};
    for (size_t i = 0; i < G_N_ELEMENTS(records); i++)
        store_append(store, (int64_t)i + 1, records[i].run_number, text(records[i].body));
    index_run("aa", 1, RUNS_ACTIVE, "row", "w1", 100);
    index_run("ab", 2, RUNS_UNFINISHED, NULL, "w1", 900);
    index_run("c0", 4, RUNS_ACTIVE, "row", NULL, 0);
    index_run("d0", 5, RUNS_UNFINISHED, "clé", "w2", 800);
    index_run("aa", 1, RUNS_ALL, "row", NULL, 0);
    store_put(store, "x/b", 0, text("old"));
    store_put(store, "x/b", 0, text("xb"));
    store_put(store, "x/é", 0, text("xé"));
    store_put(store, "x/a", 5, text("xa"));
    store_put(store, "x/B", 0, text("xB"));
    store_put(store, "x/gone", 0, text("gone"));
    store_put(store, "x/gone", 0, text(""));
    store_put(store, "x0", 0, text("x0"));
    return 0;
}

static bool add_bytes(void *found, struct bytes packed)
{
    g_string_append_printf(found, "%.*s ", (int)packed.size, (const char *)packed.data);
    return true;
}

static bool add_row(void *found, const struct run_row *row)
{
    return add_bytes(found, text(row->id));
}

/* One of the three queries is set. */
struct reading {
    const char *promise;
    const char *expected;
    const struct record_query *records;
    const struct run_query *runs;
    const struct fact_query *facts;
};

#define RECORDS(...)                                                                               \
    .records = &(const struct record_query)                                                        \
    {                                                                                              \
        __VA_ARGS__                                                                                \
    }
#define RUNS(...)                                                                                  \
    .runs = &(const struct run_query)                                                              \
    {                                                                                              \
        __VA_ARGS__                                                                                \
    }
#define FACTS(...)                                                                                 \
    .facts = &(const struct fact_query)                                                            \
    {                                                                                              \
        __VA_ARGS__                                                                                \
    }

static const struct reading of_sample[] = {
    {"all records come oldest first", "a1 b1 a2 c1 d1 b2 d2", RECORDS(0)},
    {"records start after a seq", "b2 d2", RECORDS(.after_seq = 5)},
    {"a run has its own records", "b1 b2", RECORDS(.run = "ab")},
    {"a run's records start after a seq", "b2", RECORDS(.run = "ab", .after_seq = 2)},
    {"an unknown run has none", "", RECORDS(.run = "a")},
    {"a key names its latest run", "c1", RECORDS(.key = "row")},
    {"a key may be any text", "d1 d2", RECORDS(.key = "clé")},
    {"an unknown key has none", "", RECORDS(.key = "ro")},

    {"all runs come newest first", "d0 c0 ab aa", RUNS(.scope = RUNS_ALL)},
    {"a scope holds the narrower ones", "d0 c0 ab", RUNS(.scope = RUNS_UNFINISHED)},
    {"a run has the scope it was last given", "c0", RUNS(.scope = RUNS_ACTIVE)},
    {"runs start before a seq", "ab aa", RUNS(.scope = RUNS_ALL, .before_seq = 4)},
    {"a prefix finds runs", "ab aa", RUNS(.scope = RUNS_ALL, .id_prefix = "a")},
    {"a prefix keeps to the scope", "ab", RUNS(.scope = RUNS_UNFINISHED, .id_prefix = "a")},
    {"a prefix is not a pattern", "", RUNS(.scope = RUNS_ALL, .id_prefix = "%")},
    {"a worker has the runs that still name it", "ab", RUNS(SELECT_WORKER, .worker = "w1")},
    {"wakeups come soonest first", "d0 ab", RUNS(SELECT_WAKING)},

    {"facts come in byte order, as last written", "xB xa xb xé", FACTS("x/")},
    {"facts start after a name", "xb xé", FACTS("x/", "x/a")},
    {"a whole name is a prefix too", "x0", FACTS("x0")},
    {"an unknown prefix has none", "", FACTS("y/")},
};

static const struct reading after_deleting_d0[] = {
    {"its records go", "a1 b1 a2 c1 b2", RECORDS(0)},
    {"its row goes", "c0 ab aa", RUNS(.scope = RUNS_ALL)},
    {"its worker is forgotten", "ab", RUNS(SELECT_WORKER)},
    {"its wakeup goes", "ab", RUNS(SELECT_WAKING)},
    {"only its own facts go", "xB xb xé", FACTS("x/")},
};

static const struct reading of_nothing[] = {
    {"no records", "", RECORDS(0)},
    {"no runs", "", RUNS(.scope = RUNS_ALL)},
    {"no facts", "", FACTS("x")},
};

static void check(const struct reading *readings, size_t count)
{
    for (const struct reading *reading = readings; reading < readings + count; reading++) {
        g_autoptr(GString) found = g_string_new(NULL);
        if (reading->records)
            store_read_records(store, reading->records, add_bytes, found);
        else if (reading->runs)
            store_read_runs(store, reading->runs, add_row, found);
        else
            store_read_facts(store, reading->facts, add_bytes, found);
        if (!g_str_equal(g_strchomp(found->str), reading->expected))
            fail_msg("%s: got \"%s\", not \"%s\"", reading->promise, found->str, reading->expected);
    }
}

#define CHECK(readings) check(readings, G_N_ELEMENTS(readings))

static void reads_see_writes_before_the_commit(UNUSED void **state)
{
    CHECK(of_sample);
}

static void committed_writes_last(UNUSED void **state)
{
    commit();
    reopen();
    CHECK(of_sample);
    assert_int_equal(store_last_seq(store), 7);
}

static void uncommitted_writes_are_lost(UNUSED void **state)
{
    reopen();
    CHECK(of_nothing);
    assert_int_equal(store_last_seq(store), 0);
}

static void a_seq_is_used_once(UNUSED void **state)
{
    commit();
    reopen();
    store_append(store, 7, 5, text("the same seq again"));
    store_append(store, 8, 5, text("in the same row"));
    assert_int_equal(store_commit(store, &(struct error){0}), -1);
}

static void a_failed_write_fails_its_whole_commit_and_later_ones(UNUSED void **state)
{
    struct error err;
    index_run("aa", 6, RUNS_ALL, NULL, NULL, 0);
    assert_int_equal(store_commit(store, &err), -1);
    assert_false(store_is_full(store));
    store_append(store, 8, 1, text("later"));
    assert_int_equal(store_commit(store, &err), -1);
    reopen();
    CHECK(of_nothing);
}

static void deleting_the_latest_run_does_not_lower_the_seq(UNUSED void **state)
{
    store_delete_run(store, 5);
    store_shrink(store);
    commit();
    reopen();
    CHECK(after_deleting_d0);
    assert_int_equal(store_last_seq(store), 7);
}

static const char *describe_blob(const char *hash, int64_t run_number)
{
    static char description[100];
    struct blob_state state = {0};
    g_autoptr(GString) chunks = g_string_new(NULL);
    store_read_blob(store, hash, run_number, &state);
    for (int64_t offset = 0; offset < 4; offset++)
        store_read_chunk(store, hash, offset, add_bytes, chunks);
    g_snprintf(description, sizeof description, "%s%s %d/%d%s", chunks->str,
               state.exists ? "has" : "none", (int)state.stored, (int)state.size,
               state.is_used ? " used" : "");
    return description;
}

static void put_blob(const char *hash, int64_t until_ms)
{
    store_put_chunk(store, hash, 0, text("old"));
    store_put_blob(store, &(struct blob){hash, 9}, 3, until_ms);
    store_put_chunk(store, hash, 0, text("ab"));
    store_put_chunk(store, hash, 2, text("c"));
    store_put_blob(store, &(struct blob){hash, 3}, 3, until_ms);
}

static void blobs_are_part_of_the_transaction(UNUSED void **state)
{
    put_blob("kept", 100);
    store_use_blob(store, "kept", 5);
    commit();
    put_blob("lost", 100);
    assert_string_equal(describe_blob("lost", 5), "ab c has 3/3");
    reopen();
    assert_string_equal(describe_blob("kept", 5), "ab c has 3/3 used");
    assert_string_equal(describe_blob("kept", 4), "ab c has 3/3");
    assert_string_equal(describe_blob("lost", 5), "none 0/0");
}

static void a_blob_goes_with_the_last_run_that_uses_it(UNUSED void **state)
{
    put_blob("shared", 100);
    store_use_blob(store, "shared", 4);
    store_use_blob(store, "shared", 5);
    store_use_blob(store, "shared", 5);
    store_delete_run(store, 5);
    store_sweep_blobs(store, 200);
    assert_string_equal(describe_blob("shared", 4), "ab c has 3/3 used");
    store_delete_run(store, 4);
    store_sweep_blobs(store, 1);
    commit();
    assert_string_equal(describe_blob("shared", 4), "none 0/0");
}

static void an_upload_keeps_a_blob_until_its_time(UNUSED void **state)
{
    put_blob("new", 100);
    put_blob("again", 0);
    store_use_blob(store, "again", 5);
    put_blob("again", 100);
    store_delete_run(store, 5);
    store_sweep_blobs(store, 99);
    assert_string_equal(describe_blob("new", 5), "ab c has 3/3");
    assert_string_equal(describe_blob("again", 5), "ab c has 3/3");
    store_sweep_blobs(store, 100);
    commit();
    assert_string_equal(describe_blob("new", 5), "none 0/0");
    assert_string_equal(describe_blob("again", 5), "none 0/0");
}

static void append_record(GPtrArray *appended, int64_t run_number, struct record record)
{
    GString *packed = g_string_new(NULL);
    record.seq = 100 + appended->len;
    record.run = "r";
    record_pack(packed, &record);
    store_append(store, record.seq, run_number, bytes_of(packed));
    g_ptr_array_add(appended, g_string_free_to_bytes(packed));
}

static struct record starting(const struct pipeline *pipeline)
{
    return (struct record){.type = RECORD_RUN_STARTED,
                           .run_started = {"p", "pipeline", "/", "w", .pipeline = pipeline}};
}

struct comparison {
    const GPtrArray *appended;
    guint next;
};

static bool is_as_appended(void *context, struct bytes packed)
{
    struct comparison *comparison = context;
    assert_true(comparison->next < comparison->appended->len);
    size_t size;
    const void *expected = g_bytes_get_data(comparison->appended->pdata[comparison->next++], &size);
    assert_int_equal(packed.size, size);
    assert_true(memcmp(packed.data, expected, size) == 0);
    return true;
}

static void check_records_from(const GPtrArray *appended, guint first)
{
    struct comparison comparison = {appended, first};
    store_read_records(store, &(struct record_query){.after_seq = 99 + first}, is_as_appended,
                       &comparison);
    assert_int_equal(comparison.next, appended->len);
}

/* There are more pipelines than the store keeps in memory, and one takes two chunks. */
static void records_that_share_texts_and_pipelines_come_back_as_they_were(UNUSED void **state)
{
    static const size_t sizes[] = {0, 8, 31, 32, 33, 33, 255, 256, 256, 3000, 70000, 1100000};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(Arena) arena = arena_create();
    g_autoptr(GPtrArray) appended = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    const char *texts[G_N_ELEMENTS(sizes)];
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++)
        texts[i] = arena_adopt(arena, g_strnfill(sizes[i], (char)('a' + i)));
    for (int64_t run_number = 100; appended->len < 400;) {
        const char *first = texts[g_rand_int_range(random, 0, G_N_ELEMENTS(texts))];
        const char *second = texts[g_rand_int_range(random, 0, G_N_ELEMENTS(texts) - 1)];
        int choice = g_rand_int_range(random, 0, 80);
        if (choice == 0)
            commit();
        else if (choice == 1)
            run_number++;
        else if (choice < 16)
            append_record(appended, run_number, starting(&(struct pipeline){first}));
        else
            append_record(appended, run_number,
                          (struct record){.type = RECORD_TURN_FINISHED,
                                          .turn_finished = {FINISH_DONE, first, second}});
    }
    check_records_from(appended, 0);
    commit();
    reopen();
    check_records_from(appended, 0);
    for (guint first = appended->len - 20; first <= appended->len; first++)
        check_records_from(appended, first);
}

static void a_pipeline_goes_with_its_last_run_and_can_come_again(UNUSED void **state)
{
    g_autoptr(Arena) arena = arena_create();
    g_autoptr(GPtrArray) appended = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    struct pipeline pipeline = {arena_adopt(arena, g_strnfill(200, 'p'))};
    g_autoptr(GString) packed = g_string_new(NULL);
    shape_pack(packed, &(struct part){pipeline_shape(), &pipeline}, 1);
    const char *hash = blob_of(bytes_of(packed), arena).hash;
    append_record(appended, 100, starting(&pipeline));
    append_record(appended, 101, starting(&pipeline));
    store_delete_run(store, 100);
    store_sweep_blobs(store, 1);
    check_records_from(appended, 1);
    store_delete_run(store, 101);
    store_sweep_blobs(store, 1);
    assert_string_equal(describe_blob(hash, 101), "none 0/0");
    append_record(appended, 102, starting(&pipeline));
    commit();
    reopen();
    check_records_from(appended, 2);
}

struct counting {
    int64_t count, stop_at;
};

static bool count_in_order(void *context, struct bytes packed)
{
    struct counting *counting = context;
    assert_int_equal(packed.size, sizeof counting->count);
    assert_memory_equal(packed.data, &counting->count, packed.size);
    return ++counting->count != counting->stop_at;
}

static bool count_newest_first(void *context, const struct run_row *row)
{
    struct counting *counting = context;
    assert_int_equal(row->seq, 100 + MANY - 1 - counting->count);
    return ++counting->count != counting->stop_at;
}

/* The bodies are binary, with NULs in them. */
static void long_reads_are_whole_and_can_be_stopped(UNUSED void **state)
{
    for (int64_t i = 0; i < MANY; i++) {
        g_autofree char *id = g_strdup_printf("e%04x", (unsigned)i);
        store_append(store, 100 + i, 100, (struct bytes){&i, sizeof i});
        store_put(store, id, 0, (struct bytes){&i, sizeof i});
        index_run(id, 100 + i, RUNS_ALL, NULL, NULL, 0);
    }
    commit();
    static const int64_t stops[] = {0, 1, 128, 129};
    for (size_t i = 0; i < G_N_ELEMENTS(stops); i++) {
        struct counting counts[] = {{0, stops[i]}, {0, stops[i]}, {0, stops[i]}};
        store_read_records(store, &(struct record_query){.run = "e0000"}, count_in_order,
                           &counts[0]);
        store_read_facts(store, &(struct fact_query){"e"}, count_in_order, &counts[1]);
        store_read_runs(store, &(struct run_query){.scope = RUNS_ALL, .id_prefix = "e"},
                        count_newest_first, &counts[2]);
        for (size_t j = 0; j < G_N_ELEMENTS(counts); j++)
            assert_int_equal(counts[j].count, stops[i] ? stops[i] : MANY);
    }
}

int main(int argc, char **argv)
{
    g_autofree char *directory = g_dir_make_tmp("troupe-store-XXXXXX", NULL);
    g_autofree char *file = g_build_filename(directory, "journal.db", NULL);
    process_set_directory(PROGRAMS);
    location = argc > 1 ? argv[1] : file;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(reads_see_writes_before_the_commit, write_sample),
        cmocka_unit_test_setup(committed_writes_last, write_sample),
        cmocka_unit_test_setup(uncommitted_writes_are_lost, write_sample),
        cmocka_unit_test_setup(a_failed_write_fails_its_whole_commit_and_later_ones, write_sample),
        cmocka_unit_test_setup(a_seq_is_used_once, write_sample),
        cmocka_unit_test_setup(records_that_share_texts_and_pipelines_come_back_as_they_were,
                               write_sample),
        cmocka_unit_test_setup(a_pipeline_goes_with_its_last_run_and_can_come_again, write_sample),
        cmocka_unit_test_setup(deleting_the_latest_run_does_not_lower_the_seq, write_sample),
        cmocka_unit_test_setup(long_reads_are_whole_and_can_be_stopped, write_sample),
        cmocka_unit_test_setup(blobs_are_part_of_the_transaction, write_sample),
        cmocka_unit_test_setup(a_blob_goes_with_the_last_run_that_uses_it, write_sample),
        cmocka_unit_test_setup(an_upload_keeps_a_blob_until_its_time, write_sample),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    delete_journal();
    g_rmdir(directory);
    return failures;
}
