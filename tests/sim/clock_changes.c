/* clock_changes.c - schedules in London, for three days around each change of the clocks. The wall
 * clock runs fast, and the ticks that are expected are written out in UTC. */
#include "tests/sim/sim.h"

#include <stdio.h>

#define HOUR_MS ((int64_t)3600000)
#define WALL_MS_PER_TICK 20000
#define SEEDS 10
#define TURMOIL 10

static const struct scenario {
    const char *name, *start;
    struct timing timing;
    /* From the start, in minutes. With none, it ticks at half past each hour. */
    int64_t ticks[3];
} scenarios[] = {
    /* 01:30 does not happen on the 28th, so the tick comes at 01:00 UTC, as the clocks jump. */
    {"daily, in spring",
     "2027-03-27T00:00:00Z",
     {"30 1 * * *", "Europe/London"},
     {90, 1440 + 60, 2880 + 30}},
    /* 01:30 happens twice on the 31st, at 00:30 and at 01:30 UTC. */
    {"daily, in autumn",
     "2027-10-30T00:00:00Z",
     {"30 1 * * *", "Europe/London"},
     {30, 1440 + 30, 2880 + 90}},
    {"hourly, in spring", "2027-03-27T00:00:00Z", {"30 * * * *", "Europe/London"}},
    {"hourly, in autumn", "2027-10-30T00:00:00Z", {"30 * * * *", "Europe/London"}},
};

/* Faults can hold the broker up for hours of this clock, or keep a run at work. An hourly tick may
 * then be missed or skipped, but a daily one never is. */
static void check_ticks(const struct world *world, const struct scenario *scenario,
                        int64_t start_ms)
{
    g_autoptr(GArray) fired = schedule_fired_ticks(world);
    bool is_daily = scenario->ticks[0];
    guint expected = is_daily ? G_N_ELEMENTS(scenario->ticks) : 72;
    bool must_have_all = is_daily || !world->turmoil;
    if (must_have_all ? fired->len != expected : fired->len < expected / 4)
        world_fail(world, "%s: %u runs for %u ticks", scenario->name, fired->len, expected);
    for (guint i = 0; i < fired->len; i++) {
        const struct fired_tick *tick = &g_array_index(fired, struct fired_tick, i);
        int64_t minute = (tick->due_ms - start_ms) / 60000;
        if (is_daily ? minute != scenario->ticks[i] : minute % 60 != 30)
            world_fail(world, "%s: run %u is for minute %" G_GINT64_FORMAT, scenario->name, i,
                       minute);
        if (tick->started_ms < tick->due_ms ||
            (!world->turmoil && tick->started_ms > tick->due_ms + WALL_MS_PER_TICK))
            world_fail(world, "%s: run %u does not start on time", scenario->name, i);
        if (i > 0 && tick->due_ms <= tick[-1].started_ms)
            world_fail(world, "%s: run %u is for a tick that the one before covered",
                       scenario->name, i);
    }
}

/* Returns how often the broker was started again. */
static int simulate(const struct scenario *scenario, uint32_t seed)
{
    g_autoptr(GDateTime) start = g_date_time_new_from_iso8601(scenario->start, NULL);
    int64_t start_ms = g_date_time_to_unix(start) * 1000;
    struct world world;
    world_init(&world, seed, "troupe-sim --schedules", false);
    world.wall_ms = start_ms;
    struct process *server = schedule_start(&world, &scenario->timing);
    while (world.wall_ms < start_ms + 72 * HOUR_MS) {
        world.now_ms += TICK_MS;
        world.wall_ms += WALL_MS_PER_TICK;
        network_tick(&world);
        /* The first seed has no faults. For the rest, they begin once the schedule is set. */
        world.turmoil = seed > 1 && (world.turmoil || !server->requests.length) ? TURMOIL : 0;
    }
    check_ticks(&world, scenario, start_ms);
    int restarts = schedule_restarts_seen(server);
    if (world.turmoil && !restarts)
        world_fail(&world, "%s: the broker never crashed", scenario->name);
    world_clear(&world);
    return restarts;
}

void simulate_clock_changes(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(scenarios); i++) {
        int restarts = 0;
        for (uint32_t seed = 1; seed <= SEEDS; seed++)
            restarts += simulate(&scenarios[i], seed);
        printf("%s: %d seeds pass, with %d restarts of the broker\n", scenarios[i].name, SEEDS,
               restarts);
    }
}
