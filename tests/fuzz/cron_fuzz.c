/* The parser of cron expressions. One that is accepted always has a next tick, which it allows, and
 * which is the same from any moment before it. */
#include "common/pipeline/cron.h"
#include "tests/fuzz/fuzz.h"

static void check_allowed(const struct cron *cron, int64_t tick_s)
{
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(tick_s);
    bool by_date = cron->days >> g_date_time_get_day_of_month(time) & 1;
    bool by_weekday = cron->weekdays >> g_date_time_get_day_of_week(time) % 7 & 1;
    REQUIRE(cron->minutes >> g_date_time_get_minute(time) & 1);
    REQUIRE(cron->hours >> g_date_time_get_hour(time) & 1);
    REQUIRE(cron->months >> g_date_time_get_month(time) & 1);
    REQUIRE(by_date + by_weekday >= (cron->takes_either_day ? 1 : 2));
}

void fuzz_one(struct bytes input, struct arena *arena)
{
    static const char *const zones[] = {"UTC", "Europe/London", "Australia/Lord_Howe",
                                        "America/Santiago"};
    static GTimeZone *opened[G_N_ELEMENTS(zones)];
    const char *text = fuzz_text(input, arena);
    struct cron cron;
    struct error err;
    if (cron_parse(text, &cron, &err) < 0) {
        REQUIRE(*err.text);
        return;
    }
    size_t which = input.size % G_N_ELEMENTS(zones);
    if (!opened[which])
        opened[which] = g_time_zone_new_identifier(zones[which]);
    int64_t after_s = g_str_hash(text);
    int64_t tick_s = cron_next(&cron, opened[which], after_s);
    REQUIRE(tick_s > after_s && tick_s < INT64_MAX);
    REQUIRE(cron_next(&cron, opened[which], tick_s - 1) == tick_s);
    if (which == 0)
        check_allowed(&cron, tick_s);
}
