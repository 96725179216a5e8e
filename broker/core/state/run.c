#include "broker/core/state/run.h"

#include <string.h>

#include "broker/core/state/replay_state.h"
#include "common/base/each.h"
#include "common/base/json.h"
#include "common/pipeline/pipeline.h"

static GHashTable *table_by_id(void)
{
    return g_hash_table_new(g_int64_hash, g_int64_equal);
}

static GHashTable *table_by_name(void)
{
    return g_hash_table_new(g_str_hash, g_str_equal);
}

static void job_clear(void *job)
{
    g_clear_pointer(&((struct job *)job)->output_so_far, g_free);
}

static void release_json(void *value)
{
    json_decref(value);
}

struct run *run_create(const char *id, struct pipeline_cache *pipelines)
{
    struct run *run = g_new(struct run, 1);
    *run = (struct run){
        .arena = arena_create(),
        .conversation = {.messages = table_by_id(), .turns = g_ptr_array_new()},
        .flow = {.activations = table_by_name(),
                 .nodes = table_by_name(),
                 .closing = g_ptr_array_new(),
                 .turns = g_ptr_array_new(),
                 .isolations = g_ptr_array_new(),
                 .outputs = g_array_new(FALSE, FALSE, sizeof(struct yielded))},
        .leases = {.by_epoch = table_by_id(),
                   .affinities = g_array_new(FALSE, FALSE, sizeof(struct workspace_affinity))},
        .account = {.calls = table_by_id(), .script_replies = table_by_name()},
        .approvals = {.by_id = table_by_name(),
                      .pending = g_ptr_array_new(),
                      .unknown_outcomes = table_by_name()},
        .background = {.activations = g_ptr_array_new(),
                       .jobs = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, job_clear),
                       .unannounced = g_ptr_array_new()},
        .live = {.pipelines = pipelines,
                 .parsed = g_hash_table_new_full(NULL, NULL, NULL, release_json),
                 .waiters = g_array_new(FALSE, FALSE, sizeof(struct waiter))}};
    run->id = arena_text(run->arena, id);
    return run;
}

struct run_remains run_dismantle(struct run *run)
{
    struct run_remains remains = {run->flow.turns, run->arena};
    GHashTable *tables[] = {run->conversation.messages,
                            run->flow.activations,
                            run->flow.nodes,
                            run->leases.by_epoch,
                            run->account.calls,
                            run->account.script_replies,
                            run->approvals.by_id,
                            run->approvals.unknown_outcomes,
                            run->background.jobs};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        g_hash_table_unref(tables[i]);
    GPtrArray *lists[] = {run->conversation.turns, run->flow.closing, run->approvals.pending,
                          run->background.activations, run->background.unannounced};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        g_ptr_array_unref(lists[i]);
    g_array_unref(run->flow.outputs);
    g_ptr_array_unref(run->flow.isolations);
    g_array_unref(run->leases.affinities);
    g_hash_table_unref(run->live.parsed);
    g_array_unref(run->live.waiters);
    g_clear_pointer(&run->live.listed, g_ptr_array_unref);
    if (run->skipped.whole) {
        struct run_remains whole = run_dismantle(run->skipped.whole);
        g_ptr_array_extend_and_steal(remains.turns, whole.turns);
        arena_merge(remains.arena, whole.arena);
    }
    replay_state_destroy(run->replay);
    shared_pipeline_release(run->live.shared_pipeline);
    g_free(run);
    return remains;
}

void run_remains_free_some(struct run_remains *remains, size_t count)
{
    if (!remains->arena)
        return;
    for (GPtrArray *turns = remains->turns; turns->len && count; count--)
        g_ptr_array_unref(((struct turn *)g_ptr_array_steal_index(turns, turns->len - 1))->entries);
    if (arena_destroy_some(remains->arena, count)) {
        g_ptr_array_unref(remains->turns);
        *remains = (struct run_remains){0};
    }
}

void run_destroy(struct run *run)
{
    if (!run)
        return;
    struct run_remains remains = run_dismantle(run);
    run_remains_free_some(&remains, SIZE_MAX);
}

struct activation *run_activation(struct run *run, const char *key, const struct agent *agent)
{
    struct activation *activation = g_hash_table_lookup(run->flow.activations, key);
    if (activation)
        return activation;
    activation = arena_new(run->arena, struct activation, 1);
    *activation = (struct activation){.key = arena_text(run->arena, key),
                                      .run = run,
                                      .lease_kind = LEASE_TURN,
                                      .agent = agent,
                                      .step_agent = agent};
    const char *mark = strrchr(key, '@');
    g_autofree char *parent_key = mark ? g_strndup(key, (size_t)(mark - key)) : NULL;
    if (mark && (activation->parent = g_hash_table_lookup(run->flow.activations, parent_key))) {
        activation->parent_name = activation->parent->agent->name;
        activation->next_sibling = activation->parent->first_child;
        activation->parent->first_child = activation;
    }
    if (activation_is_speaker(activation))
        activation->messages.input = activation->messages.head = run->conversation.task;
    g_hash_table_insert(run->flow.activations, (char *)activation->key, activation);
    return activation;
}

struct node_state *run_node(struct run *run, const char *path)
{
    struct node_state *node = g_hash_table_lookup(run->flow.nodes, path);
    if (!node)
        g_hash_table_insert(run->flow.nodes, arena_text(run->arena, path),
                            node = arena_new(run->arena, struct node_state, 1));
    return node;
}

const struct run *run_fullest(const struct run *run)
{
    return run->skipped.whole ? run->skipped.whole : run;
}

int64_t run_turn_count(const struct run *run)
{
    return run->skipped.turns + run->conversation.turns->len;
}

enum run_status run_status(const struct run *run)
{
    if (run->lifecycle.stopped)
        return run->lifecycle.stopped;
    if (run->live.working || run->lifecycle.stopping)
        return run->flow.turns->len ? RUN_RUNNING : RUN_QUEUED;
    if (run->approvals.pending->len)
        return RUN_WAITING;
    EACH_VALUE (const struct activation, activation, run->flow.activations)
        if (activation_may_wake(activation))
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
    return run->lifecycle.stopped && run->lifecycle.stopped != RUN_PAUSED;
}

bool run_is_closed(const struct run *run)
{
    enum run_status status =
        run->lifecycle.stopping ? run->lifecycle.stopping->status : run->lifecycle.stopped;
    return status == RUN_DONE || status == RUN_CANCELLED;
}

bool run_has_actors_at_work(const struct run *run)
{
    return run->leases.held[LEASE_TURN] || run->leases.held[LEASE_JOB];
}

static bool has_work_left(const struct activation *activation)
{
    return activation->lease_kind == LEASE_TURN && !activation->is_closed &&
           (activation->messages.prompt || activation->needs_review ||
            activation_may_wake(activation) || activation_is_speaker(activation));
}

int run_check_edit(const struct run *run, const struct pipeline *edited, struct error *err)
{
    if (!pipeline_has_same_flow(run->pipeline, edited))
        return error_set(
            err,
            "the pipeline's steps have changed, so this run cannot go on with it; start a new one");
    EACH_VALUE (const struct activation, activation, run->flow.activations)
        if (has_work_left(activation) && !pipeline_agent(edited, activation->agent->name))
            return error_set(err,
                             "the pipeline no longer uses '%s', which has not finished in this "
                             "run; put it back, or start a new run",
                             activation->agent->name);
    return 0;
}

/* 0 stands for never. */
static int64_t sooner(int64_t a_ms, int64_t b_ms)
{
    return a_ms && b_ms ? MIN(a_ms, b_ms) : MAX(a_ms, b_ms);
}

int64_t run_wakes_ms(const struct run *run)
{
    int64_t wakes_ms = 0;
    if (run->lifecycle.stopped || run->lifecycle.stopping || run->lifecycle.held_back ||
        !run->background.had_timers)
        return 0;
    EACH_VALUE (const struct activation, activation, run->flow.activations) {
        const struct record_wakeup_scheduled *wakeup = activation->timers.wakeup;
        if (!activation->is_closed && !activation->messages.prompt &&
            !activation->pending_approvals && !activation_is_out_of_turns(activation))
            wakes_ms = sooner(
                wakes_ms, sooner(activation_interval_due_ms(activation), wakeup ? wakeup->due : 0));
    }
    return wakes_ms;
}

size_t run_undelivered(const struct run *run)
{
    size_t count = 0;
    EACH_IN (const struct activation, background, run->background.activations)
        count += background->lease_kind == LEASE_NOTIFY;
    return count;
}

struct maybe_int run_ceiling(const struct run *run)
{
    const struct pipeline_budget *budget = run->pipeline->budget;
    return run->account.ceilings.max_nanousd.known || !budget ? run->account.ceilings.max_nanousd
                                                              : budget->max_nanousd;
}

struct shared_budgets run_shared_budgets(const struct run *run)
{
    const char *shared = run->pipeline->budget ? run->pipeline->budget->shared : NULL;
    const char *batch = run->account.ceilings.batch;
    return (struct shared_budgets){{shared, g_strcmp0(shared, batch) ? batch : NULL}};
}
