#include "broker/core/ledger/call_choice.h"

#include "common/base/money.h"
#include "common/pipeline/kinds.h"
#include "common/pipeline/pipeline.h"
#include "common/pipeline/pricing.h"

/* Claude Code can do nothing with less. */
#define ALLOWANCE_LEAST_NANOUSD (NANOUSD_PER_USD / 100)
/* Under a budget, for a participant that sets no limit of its own. */
#define ALLOWANCE_USUAL_NANOUSD ((int64_t)5 * NANOUSD_PER_USD)

/* A participant that makes its own calls holds one allowance for the turn. That is at most half of
 * a shared budget, so that it does not shut the other runs out. */
static struct call_choice choose_allowance(const struct agent *agent,
                                           const struct budget_views *views)
{
    int64_t own_limit = agent->claude_code->allowance_nanousd; /* 0 if it sets none */
    if (!own_limit && !views->count)
        return (struct call_choice){0};
    int64_t most = own_limit ? own_limit : ALLOWANCE_USUAL_NANOUSD;
    int64_t sum = most;
    for (size_t i = 0; i < views->count; i++)
        sum = MIN(sum, views->items[i].left_nanousd / (views->items[i].shared ? 2 : 1));
    sum = MAX(sum, MIN(most, ALLOWANCE_LEAST_NANOUSD));
    return (struct call_choice){.hold_nanousd = known_int(sum),
                                .too_small = budget_views_too_small(views, sum)};
}

static bool fits(const struct model *model, int64_t input_tokens, int64_t max_tokens,
                 const struct budget_views *views)
{
    return !budget_views_too_small(views,
                                   pricing_worst_case(model, input_tokens, max_tokens).value);
}

/* A default cap shrinks to what the budgets have left. Other calls' holds are not counted, so that
 * a reply's room does not depend on what else is running. */
static int64_t output_cap(const struct model *model, int64_t input_tokens,
                          const struct budget_views *views)
{
    int64_t low = model->least_max_tokens;
    int64_t high = model->max_tokens;
    if (!low || fits(model, input_tokens, high, views))
        return high;
    while (high - low > 1) {
        int64_t middle = low + (high - low) / 2;
        *(fits(model, input_tokens, middle, views) ? &low : &high) = middle;
    }
    return low;
}

/* How long until the call may be tried again at the model where it has just failed. */
static int64_t retry_wait_ms(const struct core *core, const struct attempts *attempts)
{
    int64_t waited_ms = core->now.wall_ms - attempts->failed_ms;
    return waited_ms < 0 ? 0 : MAX(attempts->retry_ms - waited_ms, 0);
}

static struct call_choice size_up(struct core *core, const struct activation *activation,
                                  const struct reservation *reservation, size_t fallback,
                                  const struct budget_views *views)
{
    const struct model *model = agent_model(activation->agent, fallback);
    const struct attempts *attempts = &activation->turn->attempts;
    int64_t input_tokens = fallback ? reservation->fallbacks.items[fallback - 1].input_tokens
                                    : reservation->input_tokens;
    struct call_choice choice = {fallback, model, health_find(core, model),
                                 output_cap(model, input_tokens, views), input_tokens};
    choice.hold_nanousd = pricing_worst_case(model, input_tokens, choice.max_tokens);
    choice.too_small = budget_views_too_small(views, choice.hold_nanousd.value);
    choice.wait = health_wait(core, choice.health, model->provider);
    if (attempts->fallback == fallback)
        choice.wait.wait_ms = MAX(choice.wait.wait_ms, retry_wait_ms(core, attempts));
    return choice;
}

struct call_choice call_choose(struct core *core, const struct activation *activation,
                               const struct reservation *reservation,
                               const struct budget_views *views, GHashTable *claimed)
{
    const struct agent *agent = activation->agent;
    if (kind_of(agent)->has_allowance)
        return choose_allowance(agent, views);
    size_t count = 1 + MIN(agent->fallbacks.count, reservation->fallbacks.count);
    struct call_choice best = {0};
    for (size_t i = 0; i < count; i++) {
        /* The last is tried even if it was given up, for an actor that knows of no fallbacks. */
        bool is_last_resort = i + 1 == count && !best.model;
        if (attempts_gave_up_on(&activation->turn->attempts, i) && !is_last_resort)
            continue;
        struct call_choice choice = size_up(core, activation, reservation, i, views);
        /* A fallback is no way around a budget, and one that cannot be afforded is left out. */
        if (choice.too_small && i == 0)
            return choice;
        if (choice.too_small && !best.model)
            best = choice;
        if (choice.too_small)
            continue;
        bool is_probe = !choice.wait.wait_ms && !g_hash_table_contains(claimed, choice.health);
        if ((!choice.wait.is_down || is_probe) && !health_lacks_credit(core, choice.health))
            return choice;
        if (!best.model || best.too_small || choice.wait.wait_ms < best.wait.wait_ms)
            best = choice;
    }
    return best;
}
