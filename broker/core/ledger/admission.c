#include "broker/core/ledger/admission.h"

#include "broker/core/ledger/budgets.h"
#include "broker/core/ledger/calls.h"
#include "broker/core/ledger/ledger_state.h"
#include "broker/core/ledger/rate_limits.h"
#include "broker/core/state/run_cache.h"
#include "common/base/money.h"
#include "common/pipeline/kinds.h"
#include "common/pipeline/pricing.h"

/* How long an actor waits for a grant. It is less than the scheduler lets an actor overrun. */
#define ACTOR_WAIT_MS 5000
/* How long later requests are held back for one that could be granted, while it finds an actor. */
#define RECALL_MS 1000
/* Claude Code can do nothing with less. */
#define ALLOWANCE_LEAST_NANOUSD (NANOUSD_PER_USD / 100)

struct call_request {
    GList link;
    struct activation *activation;
    struct reservation reservation;
    struct rate_limit *rate_limit; /* NULL for Claude Code */
    int64_t epoch;                 /* of the lease that asked */
    int64_t report;                /* to answer; 0 once its actor has been sent away */
    int64_t asked_ms;
    int64_t recalled_ms; /* when it was told to find an actor again, or 0 */
    const char *obstacle;
};

/* One pass through the queue. */
struct pass {
    struct core *core;
    GHashTable *claimed; /* the budgets and rate limits that an earlier request waits for */
};

void admission_request(struct core *core, struct lease *lease, int64_t report,
                       const struct reservation *reservation)
{
    struct activation *activation = lease->turn->activation;
    const struct model *model = activation->agent->model;
    struct call_request *request = activation->live.call_request;
    if (!request) {
        request = activation->live.call_request = g_new(struct call_request, 1);
        *request = (struct call_request){
            .link.data = request,
            .activation = activation,
            .rate_limit = model ? rate_limits_find(core, model->provider) : NULL};
        g_queue_push_tail_link(&core->ledger->requests, &request->link);
    }
    if (request->epoch != lease->epoch)
        request->asked_ms = core->now.monotonic_ms;
    request->reservation = *reservation;
    request->epoch = lease->epoch;
    request->report = report;
    request->recalled_ms = 0;
    ledger_reconsider(core);
}

/* NULL unless an actor waits for the answer. */
static struct lease *lease_of(const struct call_request *request)
{
    struct lease *lease = activation_held_lease(request->activation);
    return lease && lease->epoch == request->epoch && request->report ? lease : NULL;
}

void admission_send_actor_away(struct core *core, struct activation *activation)
{
    struct call_request *request = activation->live.call_request;
    const struct lease *lease = request ? lease_of(request) : NULL;
    if (!lease)
        return;
    core_send(core, lease->actor, (struct msg){.type = MSG_HALT, .id = request->report});
    request->report = 0;
    run_mark_dirty(core, activation->run);
}

void admission_withdraw(struct core *core, struct activation *activation)
{
    if (!activation->live.call_request)
        return;
    admission_send_actor_away(core, activation);
    g_queue_unlink(&core->ledger->requests, &activation->live.call_request->link);
    g_clear_pointer(&activation->live.call_request, g_free);
    ledger_reconsider(core);
}

bool admission_has_sent_actor_away(const struct activation *activation)
{
    const struct call_request *request = activation->live.call_request;
    const struct lease *lease = activation_held_lease(activation);
    return request && lease && request->epoch == lease->epoch && !request->report;
}

const char *admission_obstacle(const struct activation *activation)
{
    const struct call_request *request = activation->live.call_request;
    return request && !request->recalled_ms ? request->obstacle : NULL;
}

/* What the call must hold. A participant that makes its own calls gets an allowance for the turn,
 * which is at most half of a shared budget, so that it does not shut the other runs out. */
static struct maybe_int worst_case(const struct call_request *request,
                                   const struct budget_views *views)
{
    const struct agent *agent = request->activation->agent;
    if (!kind_of(agent)->has_allowance)
        return pricing_worst_case(agent->model, request->reservation.input_tokens,
                                  agent->model->max_tokens);
    int64_t most = agent->claude_code->allowance_nanousd;
    int64_t sum = most;
    for (size_t i = 0; i < views->count; i++)
        sum = MIN(sum, views->items[i].left_nanousd / (views->items[i].shared ? 2 : 1));
    return (struct maybe_int){views->count > 0,
                              views->count ? MAX(sum, MIN(most, ALLOWANCE_LEAST_NANOUSD)) : 0};
}

static void refuse(struct pass *pass, struct call_request *request, const struct budget_view *view,
                   int64_t needed)
{
    struct activation *activation = request->activation;
    struct error why;
    struct cause cause = budgets_refuse(pass->core, activation, view, needed, &why);
    core_emit_for(pass->core, activation,
                  (struct record){.type = RECORD_TURN_HALTED,
                                  .turn_halted = {FINISH_BUDGET, why.text, &cause}});

    admission_withdraw(pass->core, activation);
    run_mark_dirty(pass->core, activation->run);
}

static void look_again_in(struct core *core, int64_t wait_ms)
{
    if (wait_ms < INT64_MAX)
        core->ledger->due_ms = MIN(core->ledger->due_ms, core->now.monotonic_ms + wait_ms);
}

/* Why the request must wait, or NULL. It claims whatever it is short of, so that a stream of
 * smaller calls cannot keep passing it. */
static const char *find_obstacle(struct pass *pass, const struct call_request *request,
                                 const struct budget_views *views, int64_t needed)
{
    const char *obstacle = NULL;
    for (const struct budget_view *view = views->items; view < views->items + views->count;
         view++) {
        if (needed > view->left_nanousd - view->held_nanousd ||
            g_hash_table_contains(pass->claimed, view->identity)) {
            g_hash_table_add(pass->claimed, (void *)view->identity);
            obstacle = "it waits for other calls on its budget to settle";
        }
    }
    if (!request->rate_limit)
        return obstacle;
    int64_t wait_ms = rate_limit_wait_ms(pass->core, request->rate_limit,
                                         request->activation->agent->model->provider);
    if (wait_ms)
        look_again_in(pass->core, wait_ms);
    if (wait_ms || g_hash_table_contains(pass->claimed, request->rate_limit)) {
        g_hash_table_add(pass->claimed, request->rate_limit);
        obstacle = "it waits for its provider's rate limit";
    }
    return obstacle;
}

/* For a request that could be granted but has no actor: has the flow find it one, and keeps later
 * requests from taking its share meanwhile. */
static void recall(struct pass *pass, struct call_request *request,
                   const struct budget_views *views)
{
    int64_t now_ms = pass->core->now.monotonic_ms;
    if (!request->recalled_ms) {
        request->recalled_ms = MAX(now_ms, 1);
        run_mark_dirty(pass->core, request->activation->run);
    }
    if (now_ms - request->recalled_ms >= RECALL_MS)
        return;
    look_again_in(pass->core, request->recalled_ms + RECALL_MS - now_ms);
    for (size_t i = 0; i < views->count; i++)
        g_hash_table_add(pass->claimed, (void *)views->items[i].identity);
    g_hash_table_add(pass->claimed, request->rate_limit);
}

static void grant(struct core *core, struct call_request *request, struct lease *lease,
                  struct maybe_int worst)
{
    struct activation *activation = request->activation;
    calls_open(core, lease, request->report, &request->reservation, worst);
    core_send(core, lease->actor,
              (struct msg){
                  .type = MSG_PROCEED, .id = request->report, .proceed = calls_grant(core, lease)});
    activation->live.waited_ms += core->now.monotonic_ms - request->asked_ms;
    g_queue_unlink(&core->ledger->requests, &request->link);
    g_clear_pointer(&activation->live.call_request, g_free);
}

static void consider(struct pass *pass, struct call_request *request)
{
    struct core *core = pass->core;
    struct run *run = request->activation->run;
    /* Its batch may have been given a budget since the run began. */
    if (!run->account.ceilings.batch)
        budgets_join_batch(core, run, budgets_first_set(core, run->submission->batch_budgets));
    struct budget_views views = budgets_of(core, run);
    struct maybe_int worst = worst_case(request, &views);
    const struct budget_view *too_small = budget_views_too_small(&views, worst.value);
    if (too_small) {
        refuse(pass, request, too_small, worst.value);
        return;
    }
    struct lease *lease = lease_of(request);
    int64_t wait_left_ms = request->asked_ms + ACTOR_WAIT_MS - core->now.monotonic_ms;
    request->obstacle = find_obstacle(pass, request, &views, worst.value);
    if (!request->obstacle && lease)
        grant(core, request, lease, worst);
    else if (!request->obstacle)
        recall(pass, request, &views);
    else if (lease && wait_left_ms > 0)
        look_again_in(core, wait_left_ms);
    else if (lease)
        admission_send_actor_away(core, request->activation);
}

int64_t admission_due_ms(const struct core *core)
{
    return core->ledger->due_ms;
}

void admission_serve(struct core *core)
{
    g_autoptr(GHashTable) claimed = g_hash_table_new(NULL, NULL);
    struct pass pass = {core, claimed};
    core->ledger->due_ms = INT64_MAX;
    for (GList *link = core->ledger->requests.head, *next; link; link = next) {
        next = link->next;
        consider(&pass, link->data);
    }
}
