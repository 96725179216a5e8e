#include "broker/core/run.h"

#include "common/each.h"

static GHashTable *table_by_id(void)
{
    return g_hash_table_new(g_int64_hash, g_int64_equal);
}

struct run *run_create(const char *id)
{
    struct run *run = g_new0(struct run, 1);
    run->arena = arena_create();
    run->id = arena_text(run->arena, id);
    run->utterances = table_by_id();
    run->leases = table_by_id();
    run->calls = table_by_id();
    run->activations = g_hash_table_new(g_str_hash, g_str_equal);
    run->trims = g_hash_table_new(g_str_hash, g_str_equal);
    run->doubts = g_hash_table_new(g_str_hash, g_str_equal);
    run->turns = g_ptr_array_new();
    run->outputs = g_array_new(FALSE, FALSE, sizeof(struct result_output));
    run->waiters = g_array_new(FALSE, FALSE, sizeof(struct waiter));
    return run;
}

void run_destroy(struct run *run)
{
    if (!run)
        return;
    EACH_IN (struct turn, turn, run->turns)
        g_ptr_array_unref(turn->entries);
    g_hash_table_unref(run->utterances);
    g_hash_table_unref(run->leases);
    g_hash_table_unref(run->calls);
    g_hash_table_unref(run->activations);
    g_hash_table_unref(run->trims);
    g_hash_table_unref(run->doubts);
    g_ptr_array_unref(run->turns);
    g_array_unref(run->outputs);
    g_array_unref(run->waiters);
    arena_destroy(run->arena);
    g_free(run);
}

struct activation *run_activation(struct run *run, const char *key, const struct agent *agent)
{
    struct activation *activation = g_hash_table_lookup(run->activations, key);
    if (activation)
        return activation;
    activation = arena_new(run->arena, struct activation, 1);
    *activation =
        (struct activation){.key = arena_text(run->arena, key), .run = run, .agent = agent};
    g_hash_table_insert(run->activations, (char *)activation->key, activation);
    return activation;
}

enum run_status run_status(const struct run *run)
{
    if (run->stopped)
        return run->stopped;
    return run->turns->len ? RUN_RUNNING : RUN_QUEUED;
}

struct turn *activation_open_turn(const struct activation *activation)
{
    return activation->turn && !activation->turn->finish ? activation->turn : NULL;
}

struct lease *activation_held_lease(const struct activation *activation)
{
    return activation->turn && activation->turn->lease->held ? activation->turn->lease : NULL;
}

bool activation_is_in_doubt(const struct activation *activation)
{
    const struct command *command = activation->agent->command;
    return command && !command->idempotent && activation->turn &&
           activation->turn->progress.open_intent;
}

const struct action *turn_next_action(const struct turn *turn)
{
    const struct decision *decision = turn->progress.decision;
    return decision && turn->progress.results < decision->actions.count
               ? &decision->actions.items[turn->progress.results]
               : NULL;
}

struct maybe_int tally_cost(const struct tally *tally)
{
    return (struct maybe_int){!tally->unknown_costs, tally->cost_nanousd};
}
