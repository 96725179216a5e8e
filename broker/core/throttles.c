#include "broker/core/throttles.h"

#define MINUTE_MS ((int64_t)60000)
/* A longer Retry-After is for a quota. Each run should then fail with that cause, and not wait. */
#define BACK_OFF_MS_MAX (10 * MINUTE_MS)

struct throttle {
    int64_t open_calls;
    struct provider_fact fact; /* in wall time, so that it outlasts the broker */
    char name[];
};

static char *fact_name(const struct throttle *throttle)
{
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, throttle->name, -1);
}

struct throttle *throttles_find(struct core *core, const struct provider *provider)
{
    g_autoptr(GString) name = g_string_new(provider->base_url);
    g_string_append(g_string_append_c(name, ' '),
                    provider->api_key_env ? provider->api_key_env : "");
    struct throttle *throttle = g_hash_table_lookup(core->throttles, name->str);
    if (throttle)
        return throttle;
    throttle = g_malloc0(sizeof *throttle + name->len + 1);
    g_strlcpy(throttle->name, name->str, name->len + 1);
    g_autoptr(Arena) arena = arena_create();
    g_autofree char *stored = fact_name(throttle);
    core_get_fact(core, FACT_PROVIDER, stored, provider_fact_shape(), &throttle->fact, arena);
    g_hash_table_insert(core->throttles, throttle->name, throttle);
    return throttle;
}

static void store(struct core *core, const struct throttle *throttle)
{
    g_autofree char *name = fact_name(throttle);
    core_put_fact(core, FACT_PROVIDER, name, NULL, provider_fact_shape(), &throttle->fact);
}

int64_t throttle_wait_ms(const struct core *core, struct throttle *throttle,
                         const struct provider *provider)
{
    struct provider_fact *fact = &throttle->fact;
    int64_t now_ms = core->now.wall_ms;
    if (provider->max_concurrent && throttle->open_calls >= provider->max_concurrent)
        return INT64_MAX;
    /* The clock may have been set back. */
    fact->last_call = MIN(fact->last_call, now_ms);
    fact->not_before = MIN(fact->not_before, now_ms + BACK_OFF_MS_MAX);
    /* Evenly spaced, since providers enforce a limit a minute over shorter spans too. */
    int64_t rate = provider->requests_per_minute;
    int64_t spacing_ms = rate ? (MINUTE_MS + rate - 1) / rate : 0;
    return MAX(MAX(fact->not_before, fact->last_call + spacing_ms) - now_ms, 0);
}

void throttles_open_call(struct core *core, const struct provider *provider, bool is_new)
{
    struct throttle *throttle = throttles_find(core, provider);
    throttle->open_calls++;
    if (is_new)
        throttle->fact.last_call = core->now.wall_ms;
    if (is_new && provider->requests_per_minute)
        store(core, throttle);
}

void throttles_close_call(struct core *core, const struct provider *provider)
{
    throttles_find(core, provider)->open_calls--;
}

void throttles_back_off(struct core *core, const struct provider *provider, int64_t wait_ms)
{
    if (wait_ms > BACK_OFF_MS_MAX)
        return;
    struct throttle *throttle = throttles_find(core, provider);
    throttle->fact.not_before = MAX(throttle->fact.not_before, core->now.wall_ms + wait_ms);
    store(core, throttle);
}

static gboolean is_unused(UNUSED void *name, void *throttle, UNUSED void *context)
{
    return !((struct throttle *)throttle)->open_calls;
}

void throttles_forget_unused(struct core *core)
{
    g_hash_table_foreach_remove(core->throttles, is_unused, NULL);
}
