/* replay.c - compares what the core holds with what the journal alone gives. */
#include "tests/sim/sim.h"

#include "broker/core/state/checkpoint.h"
#include "broker/core/state/result.h"
#include "broker/core/state/run_loader.h"
#include "broker/core/state/transcript.h"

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
    /* A checkpoint leaves out the last good reply, which is not used once a turn has followed it.
     */
    int64_t reply = id_of(replayed->messages.reply);
    reply = reply < live->run->skipped.run_seq ? 0 : reply;
    SAME(jobs.started);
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
        !live->timers.wakeup != !replayed->timers.wakeup || id_of(live->messages.reply) != reply ||
        (live->turn && id_of(live->messages.prompt) != id_of(replayed->messages.prompt)))
        world_abort(world, "replay gives another state of %s", live->key);
    if (live->turn)
        compare_turn(world, live->turn, replayed->turn);
}

static void compare_packed(const struct world *world, const char *what, const struct shape *shape,
                           const void *live, const void *replayed)
{
    g_autoptr(GString) one = g_string_new(NULL);
    g_autoptr(GString) other = g_string_new(NULL);
    shape_pack(one, &(struct part){shape, live}, 1);
    shape_pack(other, &(struct part){shape, replayed}, 1);
    if (!g_string_equal(one, other))
        world_abort(world, "a run that was loaded from a checkpoint has another %s", what);
}

/* All that an actor or a client is told of it, and all that the next checkpoint would say. */
static void compare_views(const struct world *world, const struct run *live,
                          const struct run *replayed)
{
    g_autoptr(Arena) arena = arena_create();
    const struct activation *speaker = g_hash_table_lookup(live->flow.activations, "");
    const struct activation *other = g_hash_table_lookup(replayed->flow.activations, "");
    if (activation_open_turn(speaker)) {
        struct msg_page pages[] = {transcript_page(speaker->turn, (struct msg_fetch){0}, arena),
                                   transcript_page(other->turn, (struct msg_fetch){0}, arena)};
        compare_packed(world, "transcript", msg_page_shape(), &pages[0], &pages[1]);
    }
    struct msg_show show = {.turns = live->skipped.whole ? 0 : live->skipped.turns,
                            .conversation = live->skipped.whole ? 0 : live->skipped.messages};
    struct msg_result results[] = {result_page(live, &show, arena),
                                   result_page(replayed, &show, arena)};
    /* Only a walk of the flow tells whether a run is working. */
    if (live->live.working)
        ((struct result *)results[1].result)->status = results[0].result->status;
    compare_packed(world, "result", msg_result_shape(), &results[0], &results[1]);
    struct record_checkpoint next[] = {checkpoint_describe(live, arena),
                                       checkpoint_describe(replayed, arena)};
    compare_packed(world, "checkpoint", record_checkpoint_shape(), &next[0], &next[1]);
    if (run_wakes_ms(live) != run_wakes_ms(replayed))
        world_abort(world, "a run that was loaded from a checkpoint wakes at another time");
    SAME(edited_at);
    SAME(account.exceeded);
    SAME(account.warned);
    SAME(conversation.cleared_at);
    SAME(leases.affinities->len);
    if (id_of(speaker->messages.task) != id_of(other->messages.task) ||
        g_hash_table_size(live->approvals.unknown_outcomes) !=
            g_hash_table_size(replayed->approvals.unknown_outcomes))
        world_abort(world, "a run that was loaded from a checkpoint has lost part of its state");
}

static void compare_run(const struct world *world, const struct run *live,
                        const struct run *replayed)
{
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
    if (run_turn_count(live) != run_turn_count(replayed))
        world_abort(world, "replay gives another number of turns");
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
    if (live->skipped.run_seq)
        compare_views(world, live, replayed);
}

void replay_compare(const struct world *world, const struct core *core, const struct run *replayed,
                    const struct run_entry *entry)
{
    const struct run *live = g_hash_table_lookup(core->runs.by_id, entry->row.id);
    if (!live || run_status(live) != entry->row.status || run_wakes_ms(live) != entry->row.wakes)
        world_abort(world, "the index is out of date for %s", entry->row.id);
    compare_run(world, live, replayed);
    /* A run that is not active is not walked when it is loaded, and must read the same all the
     * same. */
    if (entry->scope != RUNS_ACTIVE &&
        (run_status(replayed) != entry->row.status || run_wakes_ms(replayed) != entry->row.wakes))
        world_abort(world, "replay gives another status: %s, and not %s",
                    run_status_names[run_status(replayed)], run_status_names[entry->row.status]);
}

void replay_compare_loaded(struct world *world, struct core *core, const struct run *replayed)
{
    g_autoptr(Arena) arena = arena_create();
    struct checkpoint_fact chosen;
    if (!run_is_conversation(replayed) || !core_get_fact(core, FACT_CHECKPOINT, replayed->id,
                                                         checkpoint_fact_shape(), &chosen, arena))
        return;
    const struct activation *speaker = g_hash_table_lookup(replayed->flow.activations, "");
    struct run_loader loader = {.may_skip = true};
    struct error err;
    if (run_loader_advance(core, &loader, replayed->id, NULL, SIZE_MAX, &err) != LOAD_DONE)
        world_abort(world, "a conversation cannot be loaded: %s", err.text);
    if (!loader.run->skipped.run_seq && g_str_equal(speaker->agent->name, chosen.agent) &&
        replayed->edited_at <= chosen.chosen_at)
        world_fail(world, "run %s could not be loaded from its checkpoint", replayed->id);
    world->checkpoint_loads += loader.run->skipped.run_seq > 0;
    compare_run(world, loader.run, replayed);
    run_destroy(loader.run);
}
