/* troupe-sim FIRST [COUNT] [-v] - runs that many seeds. With -v it prints every message and record.
 * troupe-sim --outages - runs a large batch through each kind of trouble at its provider.
 * troupe-sim --schedules - runs schedules through the days on which the clocks change.
 * troupe-sim --mistakes FIRST [COUNT] [-v] - has peers send wrong pipelines and reports, which must
 * neither crash the core nor leave a journal that replays to another state. */
#include "tests/sim/sim.h"

#include <stdio.h>
#include <stdlib.h>

#define TURMOIL_MS 60000
#define CALM_MS_MAX 3600000
#define HOUR_MS 3600000

static G_NORETURN void exit_with(const struct world *world, const char *text)
{
    fflush(stdout);
    fprintf(stderr, "seed %u fails at %.1f s: %s\nto replay it: %s\n", world->seed,
            (double)world->now_ms / 1000, text, world->replay);
    _Exit(EXIT_FAILURE);
}

void world_fail(const struct world *world, const char *format, ...)
{
    if (world->mistakes)
        return;
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    exit_with(world, text);
}

void world_abort(const struct world *world, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    exit_with(world, text);
}

void world_trace(const struct world *world, const char *format, ...)
{
    if (!world->verbose)
        return;
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    printf("%7.1f %s\n", (double)world->now_ms / 1000, text);
}

struct id world_new_id(struct world *world)
{
    uint64_t bits = g_rand_int(world->random);
    return id_from_bits(bits << 32 | g_rand_int(world->random));
}

/* The core's own assertions. */
static void on_log(UNUSED const char *domain, UNUSED GLogLevelFlags level, const char *message,
                   void *world)
{
    world_abort(world, "%s", message);
}

/* Only a fleet's workers, their warm actors and the service stay when every run has ended. */
static bool has_stragglers(const struct world *world)
{
    EACH_IN (const struct process, process, world->processes)
        if (process->alive && actor_keeps_children(process))
            return true;
    return world->private_workers > 0;
}

static void step(struct world *world)
{
    world->now_ms += TICK_MS;
    world->wall_ms += TICK_MS;
    if (fault(world, 5000))
        world->wall_ms += pick(world, 2 * HOUR_MS) - HOUR_MS;
    if (!world->calm && world->now_ms >= TURMOIL_MS) {
        world->calm = true;
        /* Past any timer that was set before the clock went back. */
        world->wall_ms += (int64_t)24 * HOUR_MS;
    }
    provider_tick(world);
    network_tick(world);
    if (world->now_ms > TURMOIL_MS + CALM_MS_MAX)
        world_fail(world, "%s",
                   world->open_clients ? "a run never finishes" : "a process outlives its run");
}

static void populate(struct world *world)
{
    world->turmoil = pick(world, 12);
    world->on_fleet = chance(world, 3);
    for (int i = world->on_fleet ? 1 + pick(world, 3) : 0; i > 0; i--)
        worker_start(world, arena_printf(world->arena, "host%d", i));
    actor_start(world, world_new_id(world).text, NULL);
    for (int i = 1 + pick(world, 3); i > 0; i--)
        client_start(world);
}

static void judge_batch(const struct world *world)
{
    const struct provider_trouble *provider = &world->provider;
    printf("%" G_GINT64_FORMAT " of %" G_GINT64_FORMAT " requests refused, in %.0f s\n",
           provider->refusals, provider->requests, (double)world->now_ms / 1000);
    if (!provider->refusals)
        world_fail(world, "the batch never met the provider's trouble");
    if (4 * provider->refusals >= provider->requests)
        world_fail(world, "a quarter of the requests were refused");
}

void world_init(struct world *world, uint32_t seed, const char *replay, bool verbose)
{
    *world = (struct world){seed,
                            replay,
                            verbose,
                            g_rand_new_with_seed(seed),
                            arena_create(),
                            .now_ms = TICK_MS,
                            .wall_ms = 1800000000000,
                            .processes = g_ptr_array_new(),
                            .by_name = g_hash_table_new(g_str_hash, g_str_equal),
                            .copies = g_hash_table_new(g_str_hash, g_str_equal),
                            .in_flight = g_sequence_new(g_free),
                            .journal = journal_create()};
    g_log_set_default_handler(on_log, world);
    world->broker = broker_create(world);
    world->judge = judge_create(world);
}

void world_clear(struct world *world)
{
    EACH_IN (struct process, process, world->processes)
        g_queue_clear(&process->requests);
    judge_destroy(world->judge);
    broker_destroy(world->broker);
    journal_destroy(world->journal);
    g_sequence_free(world->in_flight);
    g_hash_table_unref(world->by_name);
    g_hash_table_unref(world->copies);
    g_ptr_array_unref(world->processes);
    arena_destroy(world->arena);
    g_rand_free(world->random);
}

struct totals {
    int64_t records, checkpoint_loads;
};

/* With an outage, the world has only a batch, and no other fault. */
static struct totals simulate(uint32_t seed, bool verbose, const struct provider_trouble *outage,
                              bool has_mistakes)
{
    struct world world;
    g_autofree char *replay = g_strdup_printf(
        "%s %u", has_mistakes ? "troupe-sim --mistakes" : "scripts/simulate --seed", seed);
    world_init(&world, seed, outage ? "troupe-sim --outages" : replay, verbose);
    world.mistakes = has_mistakes ? mistakes_create(&world) : NULL;
    if (outage) {
        world.calm = true;
        world.provider = *outage;
        batch_start(&world);
    } else {
        populate(&world);
    }
    while (has_mistakes ? world.now_ms < TURMOIL_MS : world.open_clients || has_stragglers(&world))
        step(&world);
    judge_conclude(world.judge);
    if (outage)
        judge_batch(&world);

    struct totals totals = {journal_last_seq(world.journal), world.checkpoint_loads};
    mistakes_destroy(world.mistakes);
    world_clear(&world);
    return totals;
}

static int simulate_outages(void)
{
    static const struct {
        const char *name;
        struct provider_trouble trouble;
    } outages[] = {
        {"503 for two minutes", {PROVIDER_FAULT_OUTAGE, 5000, 125000}},
        {"no connection for two minutes", {PROVIDER_FAULT_UNREACHABLE, 5000, 125000}},
        {"429 for 30 s", {PROVIDER_FAULT_RATE, 5000, 35000}},
        {"Retry-After: 1800", {PROVIDER_FAULT_RATE, 0, 1800000, true}},
        {"10 requests a second", {.has_rate_limit = true}},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(outages); i++) {
        printf("%s: ", outages[i].name);
        simulate(1, false, &outages[i].trouble, false);
    }
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    if (argc == 2 && g_str_equal(argv[1], "--outages"))
        return simulate_outages();
    if (argc == 2 && g_str_equal(argv[1], "--schedules")) {
        simulate_clock_changes();
        return EXIT_SUCCESS;
    }
    bool has_mistakes = argc > 1 && g_str_equal(argv[1], "--mistakes");
    argc -= has_mistakes;
    argv += has_mistakes;
    bool verbose = argc > 2 && g_str_equal(argv[argc - 1], "-v");
    uint32_t first = argc > 1 ? (uint32_t)strtoul(argv[1], NULL, 10) : 1;
    uint32_t count = argc > 2 + verbose ? (uint32_t)strtoul(argv[2], NULL, 10) : 1;
    struct totals all = {0};
    for (uint32_t i = 0; i < count; i++) {
        struct totals totals = simulate(first + i, verbose, NULL, has_mistakes);
        all.records += totals.records;
        all.checkpoint_loads += totals.checkpoint_loads;
    }
    printf("%u seeds from %u pass, with %" G_GINT64_FORMAT " records and %" G_GINT64_FORMAT
           " loads from a checkpoint\n",
           count, first, all.records, all.checkpoint_loads);
    return EXIT_SUCCESS;
}
