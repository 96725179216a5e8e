#include "broker/core/run/run.h"

#include "common/base/each.h"

static GHashTable *table_by_id(void)
{
    return g_hash_table_new(g_int64_hash, g_int64_equal);
}

static void job_clear(void *job)
{
    g_clear_pointer(&((struct job *)job)->output_so_far, g_free);
}

struct run *run_create(const char *id)
{
    struct run *run = g_new0(struct run, 1);
    run->arena = arena_create();
    run->id = arena_text(run->arena, id);
    run->utterances = table_by_id();
    run->leases = table_by_id();
    run->calls = table_by_id();
    run->approvals = g_hash_table_new(g_str_hash, g_str_equal);
    run->activations = g_hash_table_new(g_str_hash, g_str_equal);
    run->jobs = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, job_clear);
    run->places = g_hash_table_new(g_str_hash, g_str_equal);
    run->doubts = g_hash_table_new(g_str_hash, g_str_equal);
    run->all_turns = g_ptr_array_new();
    run->turns = g_ptr_array_new();
    run->pending = g_ptr_array_new();
    run->errands = g_ptr_array_new();
    run->unannounced = g_ptr_array_new();
    run->outputs = g_array_new(FALSE, FALSE, sizeof(struct yielded));
    run->stays = g_array_new(FALSE, FALSE, sizeof(struct stay));
    run->waiters = g_array_new(FALSE, FALSE, sizeof(struct waiter));
    return run;
}

void run_destroy(struct run *run)
{
    if (!run)
        return;
    EACH_IN (struct turn, turn, run->all_turns)
        g_ptr_array_unref(turn->entries);
    GHashTable *tables[] = {run->utterances, run->leases,      run->calls,  run->approvals,
                            run->jobs,       run->activations, run->doubts, run->places};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        g_hash_table_unref(tables[i]);
    GPtrArray *lists[] = {run->all_turns, run->turns, run->pending, run->errands, run->unannounced};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        g_ptr_array_unref(lists[i]);
    g_array_unref(run->outputs);
    g_array_unref(run->stays);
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
    *activation = (struct activation){
        .key = arena_text(run->arena, key), .run = run, .lease_kind = LEASE_TURN, .agent = agent};
    if (run_is_conversation(run))
        activation->input = activation->head = run->task;
    g_hash_table_insert(run->activations, (char *)activation->key, activation);
    return activation;
}

struct place *run_place(struct run *run, const char *key)
{
    struct place *place = g_hash_table_lookup(run->places, key);
    if (!place)
        g_hash_table_insert(run->places, arena_text(run->arena, key),
                            place = arena_new(run->arena, struct place, 1));
    return place;
}

struct job *activation_job(const struct activation *activation, const char *id)
{
    g_autofree char *key = g_strconcat(activation->key, "/", id, NULL);
    return g_hash_table_lookup(activation->run->jobs, key);
}

enum run_status run_status(const struct run *run)
{
    if (run->stopped)
        return run->stopped;
    if (run->working || run->stopping)
        return run->all_turns->len ? RUN_RUNNING : RUN_QUEUED;
    if (run->pending->len)
        return RUN_WAITING;
    EACH_VALUE (const struct activation, activation, run->activations)
        if (activation_has_alarms(activation))
            return RUN_SLEEPING;
    return run_is_conversation(run) ? RUN_IDLE : RUN_RUNNING;
}

bool run_is_conversation(const struct run *run)
{
    return run->submission->conversation;
}

bool run_is_on_fleet(const struct run *run)
{
    return g_str_equal(run->worker, WORKER_FLEET);
}

bool run_has_finished(const struct run *run)
{
    return run->stopped && run->stopped != RUN_PAUSED;
}

bool run_is_closed(const struct run *run)
{
    enum run_status status = run->stopping ? run->stopping->status : run->stopped;
    return status == RUN_DONE || status == RUN_CANCELLED;
}

static int64_t sooner(int64_t a_ms, int64_t b_ms)
{
    return a_ms && b_ms ? MIN(a_ms, b_ms) : MAX(a_ms, b_ms);
}

int64_t activation_beat_ms(const struct activation *activation)
{
    return activation->run->failure ? 0 : activation->alarms.beat_ms;
}

bool activation_is_out_of_turns(const struct activation *activation)
{
    return activation->agent->max_turns && activation->streak >= activation->agent->max_turns;
}

int64_t run_wakes_ms(const struct run *run)
{
    int64_t wakes_ms = 0;
    if (run->stopped || run->stopping || run->held_back || !run->had_alarms)
        return 0;
    EACH_VALUE (const struct activation, activation, run->activations) {
        const struct record_wakeup_scheduled *wakeup = activation->alarms.wakeup;
        if (!activation->goal && !activation->pending && !activation_is_out_of_turns(activation))
            wakes_ms =
                sooner(wakes_ms, sooner(activation_beat_ms(activation), wakeup ? wakeup->due : 0));
    }
    return wakes_ms;
}

size_t run_undelivered(const struct run *run)
{
    size_t count = 0;
    EACH_IN (const struct activation, errand, run->errands)
        count += errand->lease_kind == LEASE_NOTIFY;
    return count;
}

struct maybe_int run_ceiling(const struct run *run)
{
    const struct pipeline_budget *budget = run->pipeline->budget;
    return run->ceilings.max_nanousd.known || !budget ? run->ceilings.max_nanousd
                                                      : budget->max_nanousd;
}

struct shared_budgets run_shared_budgets(const struct run *run)
{
    const char *shared = run->pipeline->budget ? run->pipeline->budget->shared : NULL;
    const char *batch = run->ceilings.batch;
    return (struct shared_budgets){{shared, g_strcmp0(shared, batch) ? batch : NULL}};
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
    const struct agent *agent = activation->agent;
    const struct turn *turn = activation->turn;
    /* An action's outcome is the model's to deal with. */
    if (!turn || !turn->progress.open_intent || turn->progress.decision)
        return false;
    return agent->external ? !agent->external->idempotent
                           : agent->command && !agent->command->idempotent;
}

bool activation_has_alarms(const struct activation *activation)
{
    const struct alarms *alarms = &activation->alarms;
    return alarms->wakeup || alarms->beat_ms || alarms->jobs_running || alarms->jobs_unannounced;
}

bool activation_outlives_failure(const struct activation *activation)
{
    return run_is_conversation(activation->run) || activation->agent->every_ms;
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
