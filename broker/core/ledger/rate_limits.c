#include "broker/core/ledger/rate_limits.h"

#include <string.h>

#include "broker/core/ledger/ledger_state.h"
#include "broker/core/ledger/provider_facts.h"

#define MINUTE_MS ((int64_t)60000)

struct rate_limit {
    int64_t open_calls;
    struct provider_fact fact; /* in wall time, so that it outlasts the broker */
    char name[];
};

struct rate_limit *rate_limits_find(struct core *core, const struct provider *provider)
{
    g_autofree char *name = g_strconcat(provider->base_url, " ", provider->api_key_env, NULL);
    struct rate_limit *limit = g_hash_table_lookup(core->ledger->rate_limits, name);
    if (limit)
        return limit;
    size_t size = strlen(name) + 1;
    limit = g_malloc0(sizeof *limit + size);
    g_strlcpy(limit->name, name, size);
    limit->fact = provider_fact_load(core, name);
    g_hash_table_insert(core->ledger->rate_limits, limit->name, limit);
    return limit;
}

int64_t rate_limit_wait_ms(const struct core *core, struct rate_limit *limit,
                           const struct provider *provider)
{
    struct provider_fact *fact = &limit->fact;
    int64_t now_ms = core->now.wall_ms;
    if (provider->max_concurrent && limit->open_calls >= provider->max_concurrent)
        return INT64_MAX;
    /* The clock may have been set back. */
    fact->last_call = MIN(fact->last_call, now_ms);
    /* Calls are evenly spaced, since providers enforce a limit per minute over shorter spans too.
     */
    int64_t rate = provider->requests_per_minute;
    int64_t spacing_ms = rate ? (MINUTE_MS + rate - 1) / rate : 0;
    return MAX(fact->last_call + spacing_ms - now_ms, 0);
}

void rate_limits_open_call(struct core *core, const struct provider *provider, bool is_new)
{
    struct rate_limit *limit = rate_limits_find(core, provider);
    limit->open_calls++;
    if (is_new)
        limit->fact.last_call = core->now.wall_ms;
    if (is_new && provider->requests_per_minute)
        provider_fact_store(core, limit->name, &limit->fact);
}

void rate_limits_close_call(struct core *core, const struct provider *provider)
{
    rate_limits_find(core, provider)->open_calls--;
}

bool rate_limits_note_answer(struct core *core, const struct provider *provider, bool has_answered)
{
    struct rate_limit *limit = rate_limits_find(core, provider);
    if (has_answered && !limit->fact.reached) {
        limit->fact.reached = true;
        provider_fact_store(core, limit->name, &limit->fact);
    }
    return limit->fact.reached;
}

static gboolean is_unused(UNUSED void *name, void *limit, UNUSED void *context)
{
    return !((struct rate_limit *)limit)->open_calls;
}

void rate_limits_forget_unused(struct core *core)
{
    g_hash_table_foreach_remove(core->ledger->rate_limits, is_unused, NULL);
}
