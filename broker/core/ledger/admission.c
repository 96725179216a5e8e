#include "broker/core/ledger/admission.h"

#include "broker/core/ledger/budgets.h"
#include "broker/core/ledger/calls.h"
#include "broker/core/ledger/ledger_state.h"
#include "broker/core/ledger/rate_limits.h"
#include "broker/core/ledger/retries.h"
#include "broker/core/state/run_cache.h"
#include "common/base/each.h"

/* How long an actor waits for a grant. It is less than the scheduler lets an actor overrun. */
#define ACTOR_WAIT_MS 5000
/* How long later requests are held back for one that could be granted, while it finds an actor. */
#define RECALL_MS 1000
/* A budget with room for this many such calls need not be kept for one of them. */
#define ROOMY_HOLDS 8

struct call_request {
    GList link;
    struct activation *activation;
    struct arena *arena; /* for what the reservation points to */
    struct reservation reservation;
    int64_t epoch;  /* of the lease that asked */
    int64_t report; /* to answer; 0 once its actor has been sent away */
    int64_t asked_ms;
    int64_t recalled_ms; /* when it was told to find an actor again, or 0 */
    const char *obstacle;
    const struct health *troubled; /* the model that it waits for, if that is in trouble */
};

/* One pass through the queue. */
struct pass {
    struct core *core;
    GHashTable *claimed; /* the budgets, limits and models that an earlier request waits for */
};

static struct pass begin_pass(struct core *core)
{
    g_hash_table_remove_all(core->ledger->claimed);
    return (struct pass){core, core->ledger->claimed};
}

void call_request_destroy(struct call_request *request)
{
    arena_destroy(request->arena);
    g_free(request);
}

void admission_request(struct core *core, struct lease *lease, int64_t report,
                       const struct reservation *reservation)
{
    struct activation *activation = lease->turn->activation;
    struct call_request *request = activation->live.call_request;
    if (!request) {
        request = activation->live.call_request = g_new(struct call_request, 1);
        *request = (struct call_request){.link.data = request, .activation = activation};
        g_queue_push_tail_link(&core->ledger->requests, &request->link);
    }
    if (request->epoch != lease->epoch)
        request->asked_ms = core->now.monotonic_ms;
    arena_destroy(request->arena);
    request->arena = arena_create();
    request->reservation = *COPY(request->arena, reservation, reservation);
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
    activation->live.troubled_ms = 0;
    if (!activation->live.call_request)
        return;
    admission_send_actor_away(core, activation);
    g_queue_unlink(&core->ledger->requests, &activation->live.call_request->link);
    g_clear_pointer(&activation->live.call_request, call_request_destroy);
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

const char *admission_describe_trouble(const struct run *run, struct arena *arena)
{
    if (!run || !run->live.working)
        return NULL;
    EACH_VALUE (const struct activation, activation, run->flow.activations) {
        const struct call_request *request = activation->live.call_request;
        const char *error = request && request->troubled ? health_error(request->troubled) : NULL;
        if (request && request->troubled)
            return arena_printf(arena, "%s waits for its provider to recover%s%s%s",
                                activation->agent->name, error ? " (" : "", error ? error : "",
                                error ? ")" : "");
    }
    return NULL;
}

/* The turn stops until its run is resumed. */
static void halt(struct core *core, struct activation *activation, struct record_turn_halted why)
{
    core_emit_for(core, activation,
                  (struct record){.type = RECORD_TURN_HALTED, .turn_halted = why});
    admission_withdraw(core, activation);
    run_mark_dirty(core, activation->run);
}

static void refuse(struct core *core, struct activation *activation,
                   const struct call_choice *choice)
{
    struct error why;
    struct refused_call call = {choice->model, choice->input_tokens, choice->hold_nanousd.value};
    struct cause cause = budgets_refuse(core, activation, choice->too_small, &call, &why);
    halt(core, activation,
         (struct record_turn_halted){.finish = FINISH_BUDGET, .error = why.text, .cause = &cause});
}

static void stop_waiting(struct core *core, struct activation *activation,
                         const struct call_choice *choice)
{
    const char *error = health_error(choice->health);
    double patience_s = (double)choice->model->provider->patience_ms / 1000;
    struct error why;
    if (choice->wait.asked_ms)
        error_set(&why,
                  "its provider asks for a wait of %" G_GINT64_FORMAT
                  " s more, which is past patience_s (%g)",
                  (choice->wait.asked_ms + 999) / 1000, patience_s);
    else
        error_set(&why, "its provider did not recover within patience_s (%g)", patience_s);
    if (error)
        error_set(&why, "%s: %s", why.text, error);
    halt(core, activation,
         (struct record_turn_halted){
             .finish = FINISH_INTERRUPTED,
             .error = why.text,
             .cause = &(struct cause){CAUSE_PROVIDER, choice->model->provider->name},
             .reason = PAUSE_PROVIDER});
}

static void look_again_in(struct core *core, int64_t wait_ms)
{
    if (wait_ms < INT64_MAX)
        core->ledger->due_ms = MIN(core->ledger->due_ms, core->now.monotonic_ms + wait_ms);
}

/* True if the request must wait for this. It then claims it, so that a stream of later requests
 * cannot keep passing it. */
static bool must_wait_for(struct pass *pass, const void *resource, bool is_short)
{
    if (is_short)
        g_hash_table_add(pass->claimed, (void *)resource);
    return g_hash_table_contains(pass->claimed, resource);
}

/* Why the request must wait, or NULL. */
static const char *find_obstacle(struct pass *pass, const struct call_choice *choice,
                                 const struct budget_views *views)
{
    struct core *core = pass->core;
    /* This may be a long wait, so it keeps nothing else from the requests behind it. */
    if (choice->wait.wait_ms || (choice->model && must_wait_for(pass, choice->health, false))) {
        look_again_in(core, choice->wait.wait_ms ? choice->wait.wait_ms : INT64_MAX);
        return "it waits for its provider";
    }
    const char *obstacle = NULL;
    for (const struct budget_view *view = views->items; view < views->items + views->count; view++)
        if (must_wait_for(pass, view->identity,
                          choice->hold_nanousd.value > view->left_nanousd - view->held_nanousd))
            obstacle = "it waits for other calls on its budget to settle";
    if (!choice->model)
        return obstacle;
    struct rate_limit *limit = rate_limits_find(core, choice->model->provider);
    int64_t wait_ms = rate_limit_wait_ms(core, limit, choice->model->provider);
    if (wait_ms)
        look_again_in(core, wait_ms);
    return must_wait_for(pass, limit, wait_ms > 0) ? "it waits for its provider's rate limit"
                                                   : obstacle;
}

/* For a request that could be granted but has no actor: has the flow find it one. Meanwhile later
 * requests are kept from whatever is too scarce for both. */
static void recall(struct pass *pass, struct call_request *request,
                   const struct call_choice *choice, const struct budget_views *views)
{
    int64_t now_ms = pass->core->now.monotonic_ms;
    if (!request->recalled_ms) {
        request->recalled_ms = MAX(now_ms, 1);
        run_mark_dirty(pass->core, request->activation->run);
    }
    if (now_ms - request->recalled_ms >= RECALL_MS)
        return;
    look_again_in(pass->core, request->recalled_ms + RECALL_MS - now_ms);
    for (const struct budget_view *view = views->items; view < views->items + views->count; view++)
        must_wait_for(pass, view->identity,
                      ROOMY_HOLDS * choice->hold_nanousd.value >
                          view->left_nanousd - view->held_nanousd);
    if (!choice->model)
        return;
    const struct provider *provider = choice->model->provider;
    must_wait_for(pass, rate_limits_find(pass->core, provider),
                  provider->requests_per_minute || provider->max_concurrent);
    must_wait_for(pass, choice->health, choice->wait.is_scarce);
}

static void grant(struct core *core, struct call_request *request, struct lease *lease,
                  const struct call_choice *choice)
{
    struct activation *activation = request->activation;
    calls_open(core, lease, request->report, &request->reservation, choice);
    core_send(core, lease->actor,
              (struct msg){
                  .type = MSG_PROCEED, .id = request->report, .proceed = calls_grant(core, lease)});
    activation->live.waited_ms += core->now.monotonic_ms - request->asked_ms;
    g_queue_unlink(&core->ledger->requests, &request->link);
    g_clear_pointer(&activation->live.call_request, call_request_destroy);
}

/* Keeps the time for which the request's providers have been in trouble. */
static bool has_lost_patience(struct core *core, struct call_request *request,
                              const struct call_choice *choice)
{
    struct activation_live *live = &request->activation->live;
    bool is_troubled = choice->wait.wait_ms && (choice->wait.is_down || live->troubled_ms) &&
                       retries_wait_out(choice->model->provider);
    request->troubled = is_troubled && choice->wait.is_down ? choice->health : NULL;
    if (!is_troubled)
        return false;
    if (!live->troubled_ms)
        live->troubled_ms = MAX(core->now.monotonic_ms, 1);
    int64_t left_ms =
        live->troubled_ms + choice->model->provider->patience_ms - core->now.monotonic_ms;
    look_again_in(core, MAX(left_ms, 1));
    return left_ms <= 0 || choice->wait.asked_ms > left_ms;
}

static struct budget_views current_budgets(struct core *core, struct run *run)
{
    /* Its batch may have been given a budget since the run began. */
    if (!run->account.ceilings.batch)
        budgets_join_batch(core, run, budgets_first_set(core, run->submission->batch_budgets));
    return budgets_of(core, run);
}

static void consider(struct pass *pass, struct call_request *request)
{
    struct core *core = pass->core;
    struct activation *activation = request->activation;
    struct budget_views views = current_budgets(core, activation->run);
    struct call_choice choice =
        call_choose(core, activation, &request->reservation, &views, pass->claimed);
    if (choice.too_small) {
        refuse(core, activation, &choice);
        return;
    }
    if (has_lost_patience(core, request, &choice)) {
        stop_waiting(core, activation, &choice);
        return;
    }
    struct lease *lease = lease_of(request);
    int64_t wait_left_ms = request->asked_ms + ACTOR_WAIT_MS - core->now.monotonic_ms;
    request->obstacle = find_obstacle(pass, &choice, &views);
    if (!request->obstacle && lease)
        grant(core, request, lease, &choice);
    else if (!request->obstacle)
        recall(pass, request, &choice, &views);
    else if (lease && wait_left_ms > 0 && choice.wait.asked_ms < wait_left_ms)
        look_again_in(core, wait_left_ms);
    else if (lease)
        admission_send_actor_away(core, activation);
}

void admission_grant_if_free(struct core *core, struct lease *lease,
                             const struct reservation *reservation)
{
    struct activation *activation = lease->turn->activation;
    if (core->ledger->requests.length)
        return;
    struct pass pass = begin_pass(core);
    struct budget_views views = current_budgets(core, activation->run);
    struct call_choice choice = call_choose(core, activation, reservation, &views, pass.claimed);
    if (!choice.too_small && !choice.wait.is_down && !health_lacks_credit(core, choice.health) &&
        !find_obstacle(&pass, &choice, &views))
        calls_open(core, lease, 0, reservation, &choice);
}

int64_t admission_due_ms(const struct core *core)
{
    return core->ledger->due_ms;
}

void admission_serve(struct core *core)
{
    struct pass pass = begin_pass(core);
    core->ledger->due_ms = INT64_MAX;
    for (GList *link = core->ledger->requests.head, *next; link; link = next) {
        next = link->next;
        consider(&pass, link->data);
    }
}
