/* spans_test.c - turns that overlap, and use the same ids for their tools and jobs. */
#include "tests/unit/unit.h"

#include <inttypes.h>

#include "actors/telemetry/spans.h"

static void on_span(void *context, const struct span *span)
{
    if (span->kind != SPAN_WAIT)
        g_string_append_printf(context, "%s %s #%" PRId64 "<%" PRId64 " %" PRId64 "-%" PRId64 "\n",
                               span->name, span->outcome, span->id, span->parent, span->start_ms,
                               span->end_ms);
}

/* Each record's time is its run_seq. */
static void check(const struct record *records, size_t count, const char *expected)
{
    g_autoptr(GString) ended = g_string_new(NULL);
    g_autoptr(Spans) spans = spans_create(0, on_span, ended);
    for (size_t i = 0; i < count; i++) {
        struct record record = records[i];
        record.run = "r";
        record.time = record.run_seq = (int64_t)i + 1;
        spans_feed(spans, &record);
    }
    assert_string_equal(ended->str, expected);
}

static void overlapping_turns_keep_their_own_parts(UNUSED void **state)
{
    const struct record records[] = {
        {.type = RECORD_RUN_STARTED, .run_started = {"p"}},
        {.type = RECORD_TURN_STARTED, "a", "0"},
        {.type = RECORD_TURN_STARTED, "b", "1"},
        {.type = RECORD_CALL_RESERVED, .turn = 2},
        {.type = RECORD_CALL_RESERVED, .turn = 3},
        {.type = RECORD_MODEL_CALL, .turn = 2, .model_call = {4, "lab", "m"}},
        {.type = RECORD_MODEL_CALL, .turn = 3, .model_call = {5, "lab", "m"}},
        {.type = RECORD_TOOL_STARTED, .turn = 2, .tool_started = {"same", "t"}},
        {.type = RECORD_TOOL_STARTED, .turn = 3, .tool_started = {"same", "t"}},
        {.type = RECORD_JOB_STARTED, .turn = 2, .job_started = {"job-1"}},
        {.type = RECORD_JOB_STARTED, .turn = 3, .job_started = {"job-1"}},
        {.type = RECORD_TOOL_FINISHED, .turn = 2, .tool_finished = {"same", "t", OUTCOME_OK}},
        {.type = RECORD_TURN_FINISHED, "a", .turn = 2, .turn_finished = {FINISH_DONE}},
        {.type = RECORD_JOB_FINISHED, "a", "0/job-1", .job_finished = {"job-1", JOB_EXITED}},
        {.type = RECORD_RUN_FINISHED, .run_finished = {RUN_CANCELLED}},
    };
    check(records, G_N_ELEMENTS(records),
          "m ok #4<2 4-6\n"
          "m ok #5<3 5-7\n"
          "t ok #12<2 8-12\n"
          "a done #2<1 2-13\n"
          "job-1 exited #14<2 10-14\n"
          "job-1 unfinished #11<3 11-15\n"
          "t unfinished #9<3 9-15\n"
          "b unfinished #3<1 3-15\n"
          "p cancelled #1<0 1-15\n");
}

static void a_turn_that_outlives_a_failure_gets_a_second_id(UNUSED void **state)
{
    const struct record records[] = {
        {.type = RECORD_RUN_STARTED, .run_started = {"p"}},
        {.type = RECORD_TURN_STARTED, "a", "0"},
        {.type = RECORD_RUN_FINISHED, .run_finished = {RUN_FAILED}},
        {.type = RECORD_RUN_RESUMED},
        {.type = RECORD_TURN_RESUMED, "a", .turn = 2},
        {.type = RECORD_TURN_FINISHED, "a", .turn = 2, .turn_finished = {FINISH_DONE}},
        {.type = RECORD_RUN_FINISHED, .run_finished = {RUN_DONE}},
    };
    check(records, G_N_ELEMENTS(records),
          "a unfinished #2<1 2-3\n"
          "p failed #1<0 1-3\n"
          "a done #5<1 5-6\n"
          "(resumed) done #4<1 4-7\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(overlapping_turns_keep_their_own_parts),
        cmocka_unit_test(a_turn_that_outlives_a_failure_gets_a_second_id),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
