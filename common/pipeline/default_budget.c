#include "common/pipeline/default_budget.h"

#include "common/base/each.h"
#include "common/base/limits.h"
#include "common/base/money.h"
#include "common/pipeline/pipeline.h"
#include "common/pipeline/pricing.h"

#define DAILY_NANOUSD ((int64_t)25 * NANOUSD_PER_USD)

/* A model with no known price may report a cost, which is then charged. */
static bool may_cost(const struct agent *agent)
{
    for (size_t i = 0; agent_model(agent, i); i++) {
        struct maybe_int most = pricing_worst_case(agent_model(agent, i), 1, 1);
        if (!most.known || most.value)
            return true;
    }
    return agent->claude_code != NULL;
}

static bool any_may_cost(const struct pipeline *pipeline)
{
    EACH (agent, pipeline->agents)
        if (may_cost(agent))
            return true;
    return false;
}

const struct pipeline *pipeline_on_default_budget(const struct pipeline *pipeline,
                                                  struct arena *arena)
{
    struct pipeline_budget budget =
        pipeline->budget ? *pipeline->budget : (struct pipeline_budget){0};
    if (budget.shared || !any_may_cost(pipeline))
        return pipeline;
    /* A pipeline's name may be longer than a budget's, and may have any characters. */
    char *name =
        arena_printf(arena, DEFAULT_BUDGET_PREFIX "%.*s",
                     (int)(NAME_BYTES_MAX - (sizeof DEFAULT_BUDGET_PREFIX - 1)), pipeline->name);
    budget.shared = g_strcanon(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS ".:-", '_');
    struct pipeline bounded = *pipeline;
    bounded.budget = &budget;
    return COPY(arena, pipeline, &bounded);
}

/* A day has room for at least one run that spends all that its file allows. */
struct budget_terms default_budget_terms(const struct pipeline *pipeline)
{
    return (struct budget_terms){pipeline->budget->shared,
                                 MAX(DAILY_NANOUSD, pipeline->budget->max_nanousd.value),
                                 .per = PERIOD_DAY};
}

bool pipeline_repeats_without_end(const struct pipeline *pipeline)
{
    EACH (agent, pipeline->agents)
        if (agent->every_ms && !agent->max_turns)
            return true;
    return false;
}
