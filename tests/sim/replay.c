/* replay.c - compares what the core holds with what the journal alone gives. */
#include "tests/sim/sim.h"

#include "broker/core/result.h"
#include "broker/core/state.h"

#define SAME(field)                                                                                \
    if (live->field != replayed->field)                                                            \
    world_fail(world, "replay gives another state: " #field)

static int64_t id_of(const struct utterance *utterance)
{
    return utterance ? utterance->id : 0;
}

static void compare_turn(const struct world *world, const struct turn *live,
                         const struct turn *replayed)
{
    SAME(id);
    SAME(finish);
    SAME(steps);
    SAME(retries);
    SAME(entries->len);
    SAME(progress.results);
    SAME(progress.open_intent);
    SAME(lease->epoch);
    SAME(lease->held);
    SAME(lease->last_report);
    SAME(tally.cost_nanousd);
}

static void compare_activation(const struct world *world, const struct activation *live,
                               const struct activation *replayed)
{
    SAME(deaths);
    SAME(pending);
    SAME(streak);
    SAME(needs_review);
    SAME(yielded);
    SAME(alarms.beat_ms);
    SAME(alarms.jobs_running);
    SAME(alarms.jobs_unannounced);
    if (!live->turn != !replayed->turn || !live->halt != !replayed->halt ||
        !live->failure != !replayed->failure || !live->alarms.wakeup != !replayed->alarms.wakeup ||
        id_of(live->reply) != id_of(replayed->reply) ||
        (live->turn && id_of(live->goal) != id_of(replayed->goal)))
        world_fail(world, "replay gives another state of %s", live->key);
    if (live->turn)
        compare_turn(world, live->turn, replayed->turn);
}

void replay_compare(const struct world *world, const struct core *core, const struct run *replayed,
                    const struct run_entry *entry)
{
    const struct run *live = g_hash_table_lookup(core->runs, entry->row.id);
    SAME(run_seq);
    SAME(stopped);
    SAME(reason);
    SAME(held_back);
    SAME(held_nanousd);
    SAME(held[LEASE_TURN]);
    SAME(held[LEASE_JOB]);
    SAME(tally.cost_nanousd);
    SAME(tally.unconfirmed_nanousd);
    SAME(latest->id);
    SAME(turns->len);
    SAME(outputs->len);
    SAME(pending->len);
    SAME(errands->len);
    EACH_VALUE (const struct activation, activation, live->activations) {
        const struct activation *other =
            g_hash_table_lookup(replayed->activations, activation->key);
        if (other)
            compare_activation(world, activation, other);
        else if (activation->turn)
            world_fail(world, "replay lacks %s", activation->key);
    }
    /* A run that is not active is not walked when it is loaded, and must read the same all the
     * same. */
    if (entry->scope != RUNS_ACTIVE &&
        (run_status(replayed) != entry->row.status || run_wakes_ms(replayed) != entry->row.wakes))
        world_fail(world, "replay gives another status: %s, and not %s",
                   run_status_names[run_status(replayed)], run_status_names[entry->row.status]);
}
