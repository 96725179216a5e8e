#include "broker/core/admission.h"

#include "broker/core/advance.h"
#include "broker/core/budgets.h"
#include "broker/core/calls.h"
#include "broker/core/placement.h"
#include "broker/core/throttles.h"
#include "common/base/money.h"
#include "common/pipeline/pricing.h"

/* Less than placement allows an actor past its time limit. */
#define PATIENCE_MS 5000
/* How long those behind wait for a turn that has been called back to find an actor. */
#define CALLED_MS 1000
/* Claude Code can do nothing with less. */
#define ALLOWANCE_LEAST_NANOUSD (NANOUSD_PER_USD / 100)

struct ask {
    GList link;
    struct activation *activation;
    struct reservation reservation;
    struct throttle *throttle; /* NULL for Claude Code */
    int64_t epoch, report;     /* to answer; no report once its actor has been sent away */
    int64_t asked_ms;
    int64_t called_ms; /* when it was told to find an actor again, or 0 */
    const char *obstacle;
};

/* One walk down the line. */
struct pass {
    struct core *core;
    GHashTable *claimed; /* the budgets and throttles that somebody further ahead waits for */
    GPtrArray *moved;    /* the runs to advance afterwards, since that can change the line */
};

void admission_reconsider(struct core *core)
{
    if (core->asks.length)
        core->asks_due_ms = 0;
}

void admission_ask(struct core *core, struct lease *lease, int64_t report,
                   const struct reservation *reservation)
{
    struct activation *activation = lease->turn->activation;
    const struct model *model = activation->agent->model;
    struct ask *ask = activation->ask;
    if (!ask) {
        ask = activation->ask = g_new(struct ask, 1);
        *ask = (struct ask){.link.data = ask,
                            .activation = activation,
                            .throttle = model ? throttles_find(core, model->provider) : NULL};
        g_queue_push_tail_link(&core->asks, &ask->link);
    }
    if (ask->epoch != lease->epoch)
        ask->asked_ms = core->now.monotonic_ms;
    ask->reservation = *reservation;
    ask->epoch = lease->epoch;
    ask->report = report;
    ask->called_ms = 0;
    admission_reconsider(core);
}

/* NULL unless an actor waits for the answer. */
static struct lease *lease_of(const struct ask *ask)
{
    struct lease *lease = activation_held_lease(ask->activation);
    return lease && lease->epoch == ask->epoch && ask->report ? lease : NULL;
}

void admission_withdraw_actor(struct core *core, struct activation *activation)
{
    struct ask *ask = activation->ask;
    const struct lease *lease = ask ? lease_of(ask) : NULL;
    if (!lease)
        return;
    core_send(core, lease->actor, (struct msg){.type = MSG_HALT, .id = ask->report});
    ask->report = 0;
}

void admission_withdraw(struct core *core, struct activation *activation)
{
    if (!activation->ask)
        return;
    admission_withdraw_actor(core, activation);
    g_queue_unlink(&core->asks, &activation->ask->link);
    g_clear_pointer(&activation->ask, g_free);
    admission_reconsider(core);
}

const char *admission_obstacle(const struct activation *activation)
{
    const struct ask *ask = activation->ask;
    return ask && !ask->called_ms ? ask->obstacle : NULL;
}

/* Claude Code's calls are its own, so it is given a sum. Never all of a budget that others share.
 */
static struct maybe_int worst_case(const struct ask *ask, const struct purses *purses)
{
    const struct agent *agent = ask->activation->agent;
    if (agent->model)
        return pricing_worst_case(agent->model, ask->reservation.input_tokens,
                                  agent->model->max_tokens);
    int64_t most = agent->claude_code->allowance_nanousd;
    int64_t sum = most;
    for (size_t i = 0; i < purses->count; i++)
        sum = MIN(sum, purses->items[i].left_nanousd / (purses->items[i].shared ? 2 : 1));
    return (struct maybe_int){purses->count > 0,
                              purses->count ? MAX(sum, MIN(most, ALLOWANCE_LEAST_NANOUSD)) : 0};
}

static void refuse(struct pass *pass, struct ask *ask, const struct purse *purse, int64_t needed)
{
    struct activation *activation = ask->activation;
    struct error why;
    budgets_refuse(pass->core, activation, purse, needed, &why);
    core_emit_for(
        pass->core, activation,
        (struct record){.type = RECORD_TURN_HALTED, .turn_halted = {FINISH_BUDGET, why.text}});
    placement_halt(pass->core, activation);
    admission_withdraw(pass->core, activation);
    g_ptr_array_add(pass->moved, activation->run);
}

static void look_again_in(struct core *core, int64_t wait_ms)
{
    if (wait_ms < INT64_MAX)
        core->asks_due_ms = MIN(core->asks_due_ms, core->now.monotonic_ms + wait_ms);
}

/* Claims what it is short of, so that smaller calls cannot pass it for ever. */
static const char *find_obstacle(struct pass *pass, const struct ask *ask,
                                 const struct purses *purses, int64_t needed)
{
    const char *obstacle = NULL;
    for (const struct purse *purse = purses->items; purse < purses->items + purses->count;
         purse++) {
        if (needed > purse->left_nanousd - purse->held_nanousd ||
            g_hash_table_contains(pass->claimed, purse->identity)) {
            g_hash_table_add(pass->claimed, (void *)purse->identity);
            obstacle = "it waits for other calls on its budget to settle";
        }
    }
    if (!ask->throttle)
        return obstacle;
    int64_t wait_ms =
        throttle_wait_ms(pass->core, ask->throttle, ask->activation->agent->model->provider);
    if (wait_ms)
        look_again_in(pass->core, wait_ms);
    if (wait_ms || g_hash_table_contains(pass->claimed, ask->throttle)) {
        g_hash_table_add(pass->claimed, ask->throttle);
        obstacle = "it waits for its provider's rate limit";
    }
    return obstacle;
}

static void call_back(struct pass *pass, struct ask *ask, const struct purses *purses)
{
    int64_t now_ms = pass->core->now.monotonic_ms;
    if (!ask->called_ms) {
        ask->called_ms = MAX(now_ms, 1);
        g_ptr_array_add(pass->moved, ask->activation->run);
    }
    if (now_ms - ask->called_ms >= CALLED_MS)
        return;
    look_again_in(pass->core, ask->called_ms + CALLED_MS - now_ms);
    for (size_t i = 0; i < purses->count; i++)
        g_hash_table_add(pass->claimed, (void *)purses->items[i].identity);
    g_hash_table_add(pass->claimed, ask->throttle);
}

static void grant(struct core *core, struct ask *ask, struct lease *lease, struct maybe_int worst)
{
    struct activation *activation = ask->activation;
    calls_open(core, lease, ask->report, &ask->reservation, worst);
    core_send(
        core, lease->actor,
        (struct msg){.type = MSG_PROCEED, .id = ask->report, .proceed = calls_leave(core, lease)});
    placement_allow_more_time(activation, core->now.monotonic_ms - ask->asked_ms);
    g_queue_unlink(&core->asks, &ask->link);
    g_clear_pointer(&activation->ask, g_free);
}

static void consider(struct pass *pass, struct ask *ask)
{
    struct core *core = pass->core;
    struct purses purses = budgets_of(core, ask->activation->run);
    struct maybe_int worst = worst_case(ask, &purses);
    const struct purse *too_small = purses_too_small(&purses, worst.value);
    if (too_small) {
        refuse(pass, ask, too_small, worst.value);
        return;
    }
    struct lease *lease = lease_of(ask);
    int64_t patience_ms = ask->asked_ms + PATIENCE_MS - core->now.monotonic_ms;
    ask->obstacle = find_obstacle(pass, ask, &purses, worst.value);
    if (!ask->obstacle && lease)
        grant(core, ask, lease, worst);
    else if (!ask->obstacle)
        call_back(pass, ask, &purses);
    else if (lease && patience_ms > 0)
        look_again_in(core, patience_ms);
    else if (lease)
        placement_halt(core, ask->activation);
}

void admission_flush(struct core *core)
{
    while (core->now.monotonic_ms >= core->asks_due_ms) {
        g_autoptr(GHashTable) claimed = g_hash_table_new(NULL, NULL);
        g_autoptr(GPtrArray) moved = g_ptr_array_new();
        struct pass pass = {core, claimed, moved};
        core->asks_due_ms = INT64_MAX;
        for (GList *link = core->asks.head, *next; link; link = next) {
            next = link->next;
            consider(&pass, link->data);
        }
        EACH_IN (struct run, run, moved)
            run_advance(core, run);
    }
}

void admission_clear(struct core *core)
{
    for (GList *link; (link = g_queue_pop_head_link(&core->asks));)
        g_free(link->data);
}
