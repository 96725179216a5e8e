#include "actors/batch/stop_rule.h"

static const struct limit {
    enum cause_kind cause;
    size_t streak;
    /* Such a cause is usually the row's own, such as its length. One row that is done proves that
     * the fault is not the pipeline's. */
    bool unless_any_done;
} limits[] = {
    {CAUSE_KEY_REFUSED, 1},
    {CAUSE_NO_CREDIT, 1},
    {CAUSE_SHARED_BUDGET, 1},
    {CAUSE_PROVIDER, 1},
    {CAUSE_UNREACHABLE, 1},
    /* Gateways also answer 403 or 404 for what is in one request. */
    {CAUSE_NO_MODEL, 5},
    {CAUSE_CALL_FAILED, 20},
    {CAUSE_BAD_REQUEST, 20, true},
    {CAUSE_RUN_BUDGET, 20, true},
};

static const struct limit *limit_for(const struct cause *cause)
{
    for (size_t i = 0; cause && i < G_N_ELEMENTS(limits); i++)
        if (limits[i].cause == cause->kind)
            return &limits[i];
    return NULL;
}

bool stop_rule_observe(struct stop_rule *rule, const struct result *result)
{
    const struct limit *limit = result->status == RUN_DONE ? NULL : limit_for(result->cause);
    enum cause_kind cause = limit ? limit->cause : CAUSE_NONE;
    rule->has_seen_done |= result->status == RUN_DONE;
    rule->streak = cause == rule->cause ? rule->streak + 1 : 1;
    rule->cause = cause;
    return limit && rule->streak >= limit->streak &&
           !(limit->unless_any_done && rule->has_seen_done);
}

bool cause_is_circumstance(const struct cause *cause)
{
    return limit_for(cause) != NULL;
}
