/* provider.c - the troubles of the provider called "plain". The others always answer. */
#include "tests/sim/sim.h"

#define MS_PER_REQUEST 100
#define BURST_MS 1000

void provider_tick(struct world *world)
{
    static const enum provider_fault faults[] = {PROVIDER_FAULT_OUTAGE, PROVIDER_FAULT_UNREACHABLE,
                                                 PROVIDER_FAULT_RATE, PROVIDER_FAULT_CREDIT};
    if (!fault(world, 1500))
        return;
    world->provider.fault = faults[pick(world, G_N_ELEMENTS(faults))];
    world->provider.from_ms = world->now_ms;
    world->provider.until_ms = world->now_ms + pick(world, 30000);
    world->provider.says_how_long = chance(world, 3);
}

/* A token bucket: ten requests a second, and ten at once. */
static bool is_over_limit(struct provider_trouble *provider, int64_t now_ms)
{
    provider->bucket_ms = MAX(provider->bucket_ms, now_ms - BURST_MS);
    if (provider->bucket_ms + MS_PER_REQUEST > now_ms)
        return true;
    provider->bucket_ms += MS_PER_REQUEST;
    return false;
}

struct settlement provider_take_request(struct world *world, const struct model *model)
{
    struct provider_trouble *provider = &world->provider;
    struct settlement refusal = {.unbilled = true, .error = "refused"};
    if (!g_str_equal(model->provider->name, "plain"))
        return refusal;
    if (world->now_ms >= provider->from_ms && world->now_ms < provider->until_ms) {
        refusal.fault = provider->fault;
        refusal.retry_after_ms = provider->says_how_long ? provider->until_ms - world->now_ms : 0;
    } else if (provider->has_rate_limit && is_over_limit(provider, world->now_ms)) {
        refusal.fault = PROVIDER_FAULT_RATE;
    }
    provider->requests++;
    provider->refusals += refusal.fault != PROVIDER_FAULT_NONE;
    return refusal;
}
