#include "broker/core/ledger/provider_health.h"

#include "broker/core/ledger/ledger_state.h"
#include "broker/core/ledger/provider_facts.h"
#include "broker/core/ledger/retries.h"
#include "common/base/each.h"

#define FAILURES_UNTIL_DOWN 3
#define PROBE_GAP_FIRST_MS 1000
#define PROBE_GAP_MS_MAX 30000
/* A probe that is cut off is charged its whole hold, so such probes become rare. */
#define BILLED_PROBE_GAP_MS_MAX 300000
/* A call that waits no longer than this stays with its model, and does not fall back. */
#define SHORT_WAIT_MS 5000
#define NO_CREDIT_MS 60000
/* Trouble that no call has met for this long is forgotten. */
#define MEMORY_MS 600000

/* The time between calls grows by half at a 429, and shrinks by a fiftieth at each success. At a
 * provider's limit, one call in twenty is then refused. */
#define SPACING_FIRST_US 50000
#define SPACING_US_MAX 3000000
#define SPACING_US_LEAST 1000
#define SPACING_US_SCARCE 500000
/* Time that went unused can be made up for, but no more than this. */
#define CATCH_UP_US 100000

struct health {
    char *key;
    char *provider, *model;
    int64_t open_calls;
    int64_t used_ms;
    int64_t success_seq; /* the journal's seq at the latest success */
    char *error;

    int failures;             /* in a row */
    int64_t failed_ms;        /* when the model went down, or the latest probe failed */
    int64_t probe_gap_ms;     /* 0 unless it is down */
    const struct call *probe; /* while one is open */

    int64_t spacing_us; /* 0 unless it is paced */
    int64_t next_call_us;

    int64_t no_credit_until_ms;
    struct provider_fact fact; /* a Retry-After is stored, so that it outlasts the broker */
};

struct health *health_find(struct core *core, const struct model *model)
{
    const struct provider *provider = model->provider;
    g_autofree char *key =
        g_strconcat(provider->base_url, " ", model->name, " ", provider->api_key_env, NULL);
    struct health *health = g_hash_table_lookup(core->ledger->health, key);
    if (health)
        return health;
    health = g_new(struct health, 1);
    *health = (struct health){g_steal_pointer(&key), g_strdup(provider->name),
                              g_strdup(model->name), .used_ms = core->now.monotonic_ms};
    health->fact = provider_fact_load(core, health->key);
    g_hash_table_insert(core->ledger->health, health->key, health);
    return health;
}

void health_destroy(struct health *health)
{
    g_free(health->key);
    g_free(health->provider);
    g_free(health->model);
    g_free(health->error);
    g_free(health);
}

/* `last_call` is when the provider asked. If the clock has been set back before that, the wait is
 * taken to be over. */
static int64_t retry_after_left_ms(const struct core *core, const struct health *health)
{
    int64_t now_ms = core->now.wall_ms;
    return now_ms < health->fact.last_call ? 0 : MAX(health->fact.not_before - now_ms, 0);
}

static int64_t probe_wait_ms(const struct core *core, const struct health *health,
                             const struct provider *provider)
{
    if (!health->probe_gap_ms)
        return 0;
    if (health->probe)
        return INT64_MAX;
    /* Even a short patience sees a few probes. */
    int64_t gap_ms = MIN(health->probe_gap_ms, provider->patience_ms / 4);
    return MAX(health->failed_ms + gap_ms - core->now.monotonic_ms, 0);
}

struct health_wait health_wait(const struct core *core, const struct health *health,
                               const struct provider *provider)
{
    int64_t asked_ms = retry_after_left_ms(core, health);
    bool is_down = health->probe_gap_ms || asked_ms > SHORT_WAIT_MS;
    /* A call with a fixed number of retries uses them up, and waits only when it is asked to. */
    if (!retries_wait_out(provider))
        return (struct health_wait){asked_ms > RETRY_AFTER_MS_MAX ? 0 : asked_ms, 0, is_down};
    int64_t paced_ms = (health->next_call_us + 999) / 1000 - core->now.monotonic_ms;
    int64_t wait_ms = MAX(asked_ms, probe_wait_ms(core, health, provider));
    return (struct health_wait){MAX(wait_ms, health->spacing_us ? paced_ms : 0), asked_ms, is_down,
                                is_down || health->spacing_us > SPACING_US_SCARCE};
}

bool health_lacks_credit(const struct core *core, const struct health *health)
{
    return core->now.monotonic_ms < health->no_credit_until_ms;
}

bool health_has_recovered_since(const struct health *health, int64_t seq)
{
    return health->success_seq > seq;
}

const char *health_error(const struct health *health)
{
    return health->error;
}

void health_open_call(struct core *core, struct health *health, const struct call *call)
{
    int64_t now_us = core->now.monotonic_ms * 1000;
    health->open_calls++;
    if (health->probe_gap_ms && !health->probe)
        health->probe = call;
    if (health->spacing_us && retries_wait_out(call->model->provider))
        health->next_call_us = MAX(health->next_call_us, now_us - CATCH_UP_US) + health->spacing_us;
}

static void set_spacing(struct core *core, struct health *health, int64_t spacing_us)
{
    health->spacing_us = CLAMP(spacing_us, SPACING_FIRST_US, SPACING_US_MAX);
    health->next_call_us = core->now.monotonic_ms * 1000 + health->spacing_us;
}

static void note_success(struct core *core, struct health *health)
{
    /* The calls that have waited are let go gradually. */
    if (health->probe_gap_ms)
        set_spacing(core, health, health->spacing_us);
    health->spacing_us -= health->spacing_us / 50;
    if (health->spacing_us < SPACING_US_LEAST)
        health->spacing_us = 0;
    health->failures = 0;
    health->probe_gap_ms = health->no_credit_until_ms = 0;
    health->success_seq = core->seq;
}

static void note_retry_after(struct core *core, struct health *health, int64_t wait_ms)
{
    if (wait_ms <= retry_after_left_ms(core, health))
        return;
    health->fact = (struct provider_fact){.last_call = core->now.wall_ms,
                                          .not_before = core->now.wall_ms + wait_ms};
    provider_fact_store(core, health->key, &health->fact);
}

static void note_failure(struct core *core, struct health *health, bool was_probe,
                         const struct settlement *settlement)
{
    /* Calls that were made together are refused together, and only the first tells anything new. */
    if (settlement->fault == PROVIDER_FAULT_RATE && !health->failures)
        set_spacing(core, health, health->spacing_us * 3 / 2);
    health->failures = MIN(health->failures + 1, FAILURES_UNTIL_DOWN);
    if (was_probe)
        health->probe_gap_ms =
            MIN(2 * health->probe_gap_ms,
                settlement->unbilled ? PROBE_GAP_MS_MAX : BILLED_PROBE_GAP_MS_MAX);
    else if (!health->probe_gap_ms && health->failures == FAILURES_UNTIL_DOWN)
        health->probe_gap_ms = PROBE_GAP_FIRST_MS;
    else
        return;
    health->failed_ms = core->now.monotonic_ms;
}

void health_close_call(struct core *core, struct health *health, const struct call *call,
                       const struct settlement *settlement)
{
    bool was_probe = health->probe == call;
    health->open_calls--;
    health->used_ms = core->now.monotonic_ms;
    if (was_probe)
        health->probe = NULL;
    if (settlement && settlement->reply)
        note_success(core, health);
    if (!settlement || settlement->reply)
        return;
    note_retry_after(core, health, settlement->retry_after_ms);
    if (settlement->fault) {
        g_free(health->error);
        health->error = g_strdup(settlement->error);
    }
    if (settlement->fault == PROVIDER_FAULT_CREDIT)
        health->no_credit_until_ms = core->now.monotonic_ms + NO_CREDIT_MS;
    else if (retries_is_outage(settlement->fault))
        note_failure(core, health, was_probe, settlement);
}

static enum provider_state_kind state_of(const struct core *core, const struct health *health)
{
    if (health->probe_gap_ms || retry_after_left_ms(core, health))
        return PROVIDER_DOWN;
    if (health_lacks_credit(core, health))
        return PROVIDER_NO_CREDIT;
    return health->spacing_us ? PROVIDER_PACED : PROVIDER_HEALTHY;
}

struct provider_row_list health_describe(const struct core *core, struct arena *arena)
{
    struct provider_row *rows =
        arena_new(arena, struct provider_row, g_hash_table_size(core->ledger->health));
    size_t count = 0;
    EACH_VALUE (const struct health, health, core->ledger->health) {
        if (!state_of(core, health))
            continue;
        rows[count++] = (struct provider_row){
            .provider = health->provider,
            .model = health->model,
            .state = state_of(core, health),
            .error = health->error,
            .not_before = retry_after_left_ms(core, health) ? health->fact.not_before : 0,
            .requests_per_minute = health->spacing_us ? 60000000 / health->spacing_us : 0};
    }
    return (struct provider_row_list){rows, count};
}

static gboolean is_unused(UNUSED void *key, void *value, void *context)
{
    const struct health *health = value;
    const struct core *core = context;
    return !health->open_calls && core->now.monotonic_ms - health->used_ms > MEMORY_MS;
}

void health_forget_unused(struct core *core)
{
    g_hash_table_foreach_remove(core->ledger->health, is_unused, core);
}
