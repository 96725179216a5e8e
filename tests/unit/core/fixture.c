#include "tests/unit/core/fixture.h"

#include <inttypes.h>

#include "tests/sim/journal.h"

#define START_WALL_MS (20118 * DAY_MS + DAY_MS / 2)
#define ACTORS_MAX 6

struct core *core;
struct arena *row_arena;

struct sent {
    const char *peer;
    struct msg msg;
};

static struct {
    const struct layer *layer;
    struct journal *journal;
    GPtrArray *sent;
    guint sent_checked;
    int64_t recorded[RECORD_TYPE_COUNT];
    uint64_t starts;
    size_t move;
} fixture;

static void on_record(void *journal, UNUSED int64_t run_number, const struct record *record)
{
    g_autoptr(GString) packed = g_string_new(NULL);
    record_pack(packed, record);
    journal_append(journal, record->run, bytes_of(packed));
    fixture.recorded[record->type]++;
}

static void on_index(void *journal, const struct run_entry *entry)
{
    journal_index(journal, entry);
}

static void on_put(void *journal, const char *name, UNUSED int64_t run_number, struct bytes fact)
{
    journal_put(journal, name, fact);
}

static void on_read_records(void *journal, const struct record_query *query, bytes_visitor *visit,
                            void *context)
{
    journal_read_records(journal, query, visit, context);
}

static void on_read_runs(void *journal, const struct run_query *query, row_visitor *visit,
                         void *context)
{
    journal_read_runs(journal, query, visit, context);
}

static void on_read_facts(void *journal, const struct fact_query *query, bytes_visitor *visit,
                          void *context)
{
    journal_read_facts(journal, query, visit, context);
}

/* Packing and unpacking copies the message, and shows that a peer could read it. */
static void on_send(UNUSED void *journal, const char *peer, const struct msg *msg)
{
    g_autoptr(GString) packed = g_string_new(NULL);
    struct sent *sent = arena_new(row_arena, struct sent, 1);
    struct error err;
    msg_pack(packed, msg);
    if (msg_unpack(bytes_of(packed), &sent->msg, row_arena, &err) < 0)
        fail_msg("the core sent a bad message: %s", err.text);
    sent->peer = arena_text(row_arena, peer);
    g_ptr_array_add(fixture.sent, sent);
}

static bool is_watched(UNUSED void *context, UNUSED const char *run)
{
    return false;
}

static void on_announce(UNUSED void *journal, UNUSED const struct msg *msg)
{
}

static void start_core(struct moment now)
{
    struct core_settings settings = {.last_seq = journal_last_seq(fixture.journal),
                                     .seed = ++fixture.starts,
                                     .worker_timeout_ms = DAY_MS,
                                     .actors_max = ACTORS_MAX};
    struct effects effects = {.context = fixture.journal,
                              .record = on_record,
                              .index = on_index,
                              .put = on_put,
                              .read_records = on_read_records,
                              .read_runs = on_read_runs,
                              .read_facts = on_read_facts,
                              .send = on_send,
                              .is_watched = is_watched,
                              .announce = on_announce};
    core = core_context_create(&settings, &effects, now);
    fixture.layer->start();
}

static void stop_core(void)
{
    fixture.layer->stop();
    g_clear_pointer(&core, core_context_destroy);
}

void fixture_restart(void)
{
    struct moment now = core->now;
    stop_core();
    start_core(now);
}

void fixture_wait(int64_t duration_ms)
{
    core->now.wall_ms += duration_ms;
    core->now.monotonic_ms += duration_ms;
}

struct run *fixture_run(char letter)
{
    struct run *run;
    struct error err;
    if (run_cache_find(core, id_from_bits((uint64_t)letter).text, NULL, &run, &err) < 0)
        fail_msg("%s", err.text);
    return run;
}

struct run *fixture_start_run(char letter, struct record_run_started submission)
{
    submission.name = "test";
    submission.task = "task";
    submission.workspace = "/workspace";
    return run_cache_start(core, id_from_bits((uint64_t)letter).text, &submission);
}

const struct msg *fixture_last_sent(const char *peer, enum msg_type type)
{
    const struct msg *last = NULL;
    EACH_IN (const struct sent, sent, fixture.sent)
        if (sent->msg.type == type && g_str_equal(sent->peer, peer))
            last = &sent->msg;
    return last;
}

void expect_text(const char *actual, const char *expected)
{
    actual = actual ? actual : "";
    expected = expected ? expected : "";
    if (!g_str_equal(actual, expected))
        fail_msg("move %zu: found \"%s\", expected \"%s\"", fixture.move, actual, expected);
}

void expect_part(const char *actual, const char *part)
{
    if (!actual || !part || !strstr(actual, part))
        expect_text(actual, part);
}

void expect_number(int64_t actual, int64_t expected)
{
    if (actual != expected)
        fail_msg("move %zu: found %" PRId64 ", expected %" PRId64, fixture.move, actual, expected);
}

void play_restart(UNUSED const struct move *move)
{
    fixture_restart();
}

void check_sent(const struct move *move)
{
    const char *types = "";
    while (fixture.sent_checked < fixture.sent->len) {
        const struct sent *sent = fixture.sent->pdata[fixture.sent_checked++];
        types = arena_printf(row_arena, "%s%s%s", types, *types ? " " : "",
                             msg_type_names[sent->msg.type]);
    }
    expect_text(types, move->text);
}

void check_recorded(const struct move *move)
{
    for (size_t type = 0; type < RECORD_TYPE_COUNT; type++) {
        if (g_strcmp0(record_type_names[type], move->text) == 0) {
            expect_number(fixture.recorded[type], move->number);
            return;
        }
    }
    fail_msg("there is no type of record called %s", move->text);
}

static int set_up(UNUSED void **state)
{
    row_arena = arena_create();
    fixture.journal = journal_create();
    fixture.sent = g_ptr_array_new();
    fixture.sent_checked = 0;
    memset(fixture.recorded, 0, sizeof fixture.recorded);
    fixture.starts = 0;
    start_core((struct moment){START_WALL_MS, SECOND_MS});
    return 0;
}

static int tear_down(UNUSED void **state)
{
    stop_core();
    g_ptr_array_unref(fixture.sent);
    journal_destroy(fixture.journal);
    arena_destroy(row_arena);
    return 0;
}

static void play_row(void **state)
{
    const struct row *row = *state;
    for (size_t i = 0; i < MOVES_MAX && row->moves[i].play; i++) {
        fixture.move = i + 1;
        row->moves[i].play(&row->moves[i]);
        fixture.layer->flush();
    }
}

int rows_run(const char *group, const struct layer *layer, const struct row *rows, size_t count)
{
    g_autofree struct CMUnitTest *tests = g_new(struct CMUnitTest, count);
    for (size_t i = 0; i < count; i++)
        tests[i] =
            (struct CMUnitTest){rows[i].sentence, play_row, set_up, tear_down, (void *)&rows[i]};
    fixture.layer = layer;
    return _cmocka_run_group_tests(group, tests, count, NULL, NULL);
}
