/* A stream is read at once while the host has CPU to spare, and with bounded pauses otherwise. */
#include "actors/net/read_pacing.h"
#include "common/base/error.h"
#include "tests/unit/rows.h"

#define START_MS 1000000
#define TOKEN_MS 20
#define IDLE_WAIT_NS 30000
#define BUSY_WAIT_NS 5000000

static struct cpu_queueing totals;

static struct cpu_queueing measure(void)
{
    return totals;
}

/* Returns the longest pause. */
static int stream(struct read_pacing *pacing, int64_t from_ms, int64_t to_ms, int64_t wait_ns)
{
    int longest_ms = 0;
    for (int64_t elapsed_ms = from_ms; elapsed_ms < to_ms; elapsed_ms += TOKEN_MS) {
        totals = (struct cpu_queueing){totals.wait_ns + wait_ns, totals.times + 1};
        int pause_ms = read_pacing_pause_ms(pacing, START_MS + elapsed_ms);
        assert_in_range(pause_ms, 0, elapsed_ms / 10);
        longest_ms = MAX(longest_ms, pause_ms);
    }
    return longest_ms;
}

static void pauses_come_and_go_with_the_queue(UNUSED void **state)
{
    struct read_pacing pacing = {measure, START_MS};
    assert_int_equal(stream(&pacing, 0, 10000, IDLE_WAIT_NS), 0);
    assert_int_equal(stream(&pacing, 10000, 20000, BUSY_WAIT_NS), READ_PAUSE_MS_MAX);
    stream(&pacing, 20000, 25000, IDLE_WAIT_NS);
    assert_int_equal(stream(&pacing, 25000, 30000, IDLE_WAIT_NS), 0);
}

static void a_short_reply_never_pauses(UNUSED void **state)
{
    struct read_pacing pacing = {measure, START_MS};
    assert_int_equal(stream(&pacing, 0, 200, BUSY_WAIT_NS), 0);
    assert_true(stream(&pacing, 200, 1000, BUSY_WAIT_NS) > 0);
}

static void each_wakeup_is_counted(UNUSED void **state)
{
    struct cpu_queueing before = cpu_queueing_read();
    if (!g_file_test("/proc/thread-self/schedstat", G_FILE_TEST_EXISTS))
        skip();
    for (int i = 0; i < 20; i++)
        g_usleep(1000);
    assert_in_range(cpu_queueing_read().times - before.times, 1, 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pauses_come_and_go_with_the_queue),
        cmocka_unit_test(a_short_reply_never_pauses),
        cmocka_unit_test(each_wakeup_is_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
