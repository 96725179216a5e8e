#include "tests/unit/unit.h"

#include <string.h>

#include "common/pipeline/timing.h"

static int64_t ms_of(const char *utc)
{
    g_autofree char *text = g_strconcat(utc, ":00Z", NULL);
    g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(text, NULL);
    return g_date_time_to_unix(time) * 1000;
}

static void each_tick_follows_the_one_before(UNUSED void **state)
{
    static const struct {
        struct timing timing;
        const char *times[4]; /* in UTC: a moment, and then the ticks after it */
    } cases[] = {
        {{"*/20 9-10 * * MON-fri"}, {"2027-01-01T10:21", "2027-01-01T10:40", "2027-01-04T09:00"}},
        {{"0 0 * * sat-sun"},
         {"2027-01-01T00:00", "2027-01-02T00:00", "2027-01-03T00:00", "2027-01-09T00:00"}},
        {{"0 0 13 * 5"}, {"2027-01-02T00:00", "2027-01-08T00:00", "2027-01-13T00:00"}},
        {{"0 0 */2 * 5"}, {"2027-01-02T00:00", "2027-01-15T00:00", "2027-01-29T00:00"}},
        {{"0 0 31 * *"}, {"2027-01-31T00:00", "2027-03-31T00:00", "2027-05-31T00:00"}},
        {{"0 0 29 feb *"}, {"2096-03-01T00:00", "2104-02-29T00:00"}},
        /* Dates in a zone are in the past, because a new tzdata can change those to come. */
        {{"@daily", "Pacific/Kiritimati"},
         {"2024-01-01T00:00", "2024-01-01T10:00", "2024-01-02T10:00"}},
        /* Two times that are skipped make one tick. */
        {{"15,45 2 * * *", "America/New_York"},
         {"2024-03-10T00:00", "2024-03-10T07:00", "2024-03-11T06:15"}},
        {{"30 1 * * *", "America/New_York"},
         {"2024-11-03T00:00", "2024-11-03T05:30", "2024-11-04T06:30"}},
        /* From within the repeated hour. */
        {{"30 1 * * *", "Europe/Dublin"}, {"2024-10-27T01:10", "2024-10-28T01:30"}},
        {{"*/30 * * * *", "Europe/London"},
         {"2024-10-27T00:10", "2024-10-27T00:30", "2024-10-27T01:00", "2024-10-27T01:30"}},
        /* These clocks move by half an hour, and Havana's skip midnight. */
        {{"15 2 * * *", "Australia/Lord_Howe"},
         {"2024-10-05T00:00", "2024-10-05T15:30", "2024-10-06T15:15"}},
        {{"@daily", "America/Havana"},
         {"2024-03-09T12:00", "2024-03-10T05:00", "2024-03-11T04:00"}},
        {{.every_ms = 5400000}, {"2027-03-28T00:07", "2027-03-28T01:37", "2027-03-28T03:07"}},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const char *const *times = cases[i].times;
        for (size_t n = 1; n < G_N_ELEMENTS(cases[i].times) && times[n]; n++) {
            struct error err;
            int64_t next_ms =
                timing_next_ms(&cases[i].timing, ms_of(times[0]), ms_of(times[n - 1]), &err);
            if (next_ms != ms_of(times[n]))
                fail_msg("case %zu is %" G_GINT64_FORMAT " ms from %s", i,
                         next_ms - ms_of(times[n]), times[n]);
        }
    }
}

static void a_late_interval_does_not_drift(UNUSED void **state)
{
    assert_int_equal(
        timing_next_ms(&(struct timing){.every_ms = 1000}, 200, 7950, &(struct error){0}), 8200);
}

static void a_mistake_is_named(UNUSED void **state)
{
    static const struct {
        struct timing timing;
        const char *cause;
    } cases[] = {
        {{0}, "either"},
        {{"@daily", .every_ms = 1000}, "either"},
        {{.tz = "UTC", .every_ms = 1000}, "goes with"},
        {{"0 0 2 * * *"}, "five fields"},
        {{"@reboot"}, "five fields"},
        {{"60 * * * *"}, "minute"},
        {{"*/0 * * * *"}, "minute"},
        {{"*/90 * * * *"}, "minute"},
        {{"5/10 * * * *"}, "minute"},
        {{"1, * * * *"}, "minute"},
        {{"0 22-2 * * *"}, "hour"},
        {{"0 0 0 * *"}, "day of the month"},
        {{"0 0 * * monday"}, "day of the week"},
        {{"0 0 30 2 *"}, "none of its months"},
        {{"@daily", "Europe/Londn"}, "no time zone"},
        {{"@daily", "UTC+2"}, "no time zone"},
        {{"@daily", "/usr/share/zoneinfo/UTC"}, "no time zone"},
        {{"@daily", "Europe"}, "no time zone"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct error err = {""};
        if (timing_next_ms(&cases[i].timing, 0, 0, &err) != -1 || !strstr(err.text, cases[i].cause))
            fail_msg("case %zu: %s", i, err.text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_tick_follows_the_one_before),
        cmocka_unit_test(a_late_interval_does_not_drift),
        cmocka_unit_test(a_mistake_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
