/* replay.c - compares what the core holds with what the journal alone gives. */
#include "tests/sim/sim.h"

#include "broker/core/state/context.h"

#define SAME(field)                                                                                \
    if (live->field != replayed->field)                                                            \
    world_abort(world, "replay gives another state: " #field)

static int64_t id_of(const struct message *message)
{
    return message ? message->id : 0;
}

static void compare_turn(const struct world *world, const struct turn *live,
                         const struct turn *replayed)
{
    SAME(id);
    SAME(finish);
    SAME(steps);
    SAME(attempts.count);
    SAME(attempts.given_up);
    SAME(attempts.retries_used);
    SAME(entries->len);
    SAME(progress.results);
    SAME(changes.version);
    SAME(progress.open_intent);
    SAME(delegations);
    SAME(lease->epoch);
    SAME(lease->held);
    SAME(lease->last_report);
    SAME(tally.cost_nanousd);
}

static void compare_activation(const struct world *world, const struct activation *live,
                               const struct activation *replayed)
{
    SAME(trouble.deaths);
    SAME(pending_approvals);
    SAME(unattended_turns);
    SAME(needs_review);
    SAME(is_closed);
    SAME(yielded);
    SAME(timers.interval_due_ms);
    SAME(jobs.running);
    SAME(jobs.unannounced);
    if (!live->turn != !replayed->turn || !live->trouble.halt != !replayed->trouble.halt ||
        !live->trouble.failure != !replayed->trouble.failure ||
        !live->timers.wakeup != !replayed->timers.wakeup ||
        id_of(live->messages.reply) != id_of(replayed->messages.reply) ||
        (live->turn && id_of(live->messages.prompt) != id_of(replayed->messages.prompt)))
        world_abort(world, "replay gives another state of %s", live->key);
    if (live->turn)
        compare_turn(world, live->turn, replayed->turn);
}

void replay_compare(const struct world *world, const struct core *core, const struct run *replayed,
                    const struct run_entry *entry)
{
    const struct run *live = g_hash_table_lookup(core->runs.by_id, entry->row.id);
    if (!live || run_status(live) != entry->row.status || run_wakes_ms(live) != entry->row.wakes)
        world_abort(world, "the index is out of date for %s", entry->row.id);
    SAME(run_seq);
    SAME(lifecycle.stopped);
    SAME(lifecycle.reason);
    SAME(lifecycle.held_back);
    SAME(lifecycle.holds_back_after_turn);
    SAME(account.held_nanousd);
    SAME(leases.held[LEASE_TURN]);
    SAME(leases.held[LEASE_JOB]);
    SAME(account.tally.cost_nanousd);
    SAME(account.tally.unconfirmed_nanousd);
    SAME(conversation.latest->id);
    SAME(conversation.turns->len);
    SAME(flow.outputs->len);
    SAME(flow.isolations->len);
    SAME(approvals.pending->len);
    SAME(background.activations->len);
    EACH_VALUE (const struct activation, activation, live->flow.activations) {
        const struct activation *other =
            g_hash_table_lookup(replayed->flow.activations, activation->key);
        if (other)
            compare_activation(world, activation, other);
        else if (activation->turn)
            world_abort(world, "replay lacks %s", activation->key);
    }
    /* A run that is not active is not walked when it is loaded, and must read the same all the
     * same. */
    if (entry->scope != RUNS_ACTIVE &&
        (run_status(replayed) != entry->row.status || run_wakes_ms(replayed) != entry->row.wakes))
        world_abort(world, "replay gives another status: %s, and not %s",
                    run_status_names[run_status(replayed)], run_status_names[entry->row.status]);
}
