#include "broker/core/handlers/prune.h"

#include "broker/core/ledger/budgets.h"
#include "broker/core/ledger/ledger.h"
#include "broker/core/ledger/spend.h"
#include "broker/core/state/run_cache.h"
#include "common/base/each.h"
#include "common/pipeline/pipeline.h"

#define PRUNE_RUNS_MAX 256
/* The broker cannot tell whether a client on another host has ended, so it waits this long. */
#define REMOTE_BATCH_MS ((int64_t)7 * 86400000)

struct pruning {
    int64_t before_ms;
    struct finished_run {
        int64_t number;
        struct id id;
    } runs[PRUNE_RUNS_MAX];
    size_t count;
    int64_t looked_at; /* the seq of the last run */
};

static bool collect_finished(void *context, const struct run_row *row)
{
    struct pruning *pruning = context;
    bool has_finished =
        row->status == RUN_DONE || row->status == RUN_FAILED || row->status == RUN_CANCELLED;
    if (has_finished && !row->undelivered && row->updated < pruning->before_ms) {
        struct finished_run *run = &pruning->runs[pruning->count++];
        run->number = row->seq;
        g_strlcpy(run->id.text, row->id, sizeof run->id.text);
    }
    pruning->looked_at = row->seq;
    return pruning->count < PRUNE_RUNS_MAX;
}

static bool keep_active(void *context, const struct run_row *row)
{
    struct pruning *pruning = context;
    for (size_t i = 0; i < pruning->count; i++)
        if (pruning->runs[i].number == row->seq)
            pruning->runs[i] = pruning->runs[--pruning->count];
    return true;
}

static bool collect_fact(void *facts, struct bytes packed)
{
    g_ptr_array_add(facts, g_string_new_len(packed.data, (gssize)packed.size));
    return true;
}

static void free_fact(void *packed)
{
    g_string_free(packed, TRUE);
}

/* Deletes the budget of each unnamed batch that is over and has no run left in the journal. */
static void prune_batch_budgets(struct core *core)
{
    g_autoptr(GPtrArray) facts = g_ptr_array_new_with_free_func(free_fact);
    budgets_flush(core);
    core->effects.read_facts(core->effects.context,
                             &(struct fact_query){FACT_BUDGET UNNAMED_BATCH_PREFIX}, collect_fact,
                             facts);
    EACH_IN (const GString, packed, facts) {
        g_autoptr(Arena) arena = arena_create();
        struct budget_fact fact;
        struct error unused;
        if (shape_unpack(bytes_of(packed), budget_fact_shape(), &fact, arena, &unused) < 0 ||
            !fact.owner)
            continue;
        /* A batch that is still going may be between two rows, with all earlier ones pruned. */
        bool may_go_on = peer_key(fact.owner)
                             ? core->now.wall_ms - fact.since < REMOTE_BATCH_MS
                             : core->effects.is_alive(core->effects.context, fact.owner);
        if (!may_go_on &&
            !core_get_fact(core, FACT_BUDGET_USER, fact.name, shape_of_nothing(), &unused, arena))
            core_put_fact(core, FACT_BUDGET, fact.name, NULL, NULL, NULL);
    }
    ledger_tick(core);
}

/* Deletes one page of finished runs, so that other requests do not wait long. Runs that the index
 * shows as active are kept, because they are still in memory. */
int on_prune(struct core *core, struct request *request, UNUSED struct error *err)
{
    const struct effects *effects = &core->effects;
    const struct msg_prune *prune = &request->msg->prune;
    struct pruning pruning = {.before_ms = prune->before, .looked_at = prune->from};
    effects->read_runs(effects->context,
                       &(struct run_query){.scope = RUNS_ALL, .before_seq = prune->from},
                       collect_finished, &pruning);
    bool more = pruning.count == PRUNE_RUNS_MAX;
    effects->read_runs(effects->context, &(struct run_query){.scope = RUNS_ACTIVE}, keep_active,
                       &pruning);
    int64_t deleted = 0;
    for (size_t i = 0; i < pruning.count; i++) {
        if (!run_cache_forget(core, pruning.runs[i].id.text))
            continue;
        effects->delete_run(effects->context, pruning.runs[i].number);
        deleted++;
    }
    effects->sweep_blobs(effects->context, core->now.wall_ms);
    if (!more)
        prune_batch_budgets(core);
    more |= spend_delete_expired(core);
    int64_t bytes = effects->shrink(effects->context);
    request->answer = (struct msg){.type = MSG_PRUNED,
                                   .pruned = {deleted, bytes, more || bytes, pruning.looked_at}};
    return 0;
}
