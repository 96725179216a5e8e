#include "broker/core/ledger/retries.h"

#define BACKOFF_FIRST_MS 500
#define BACKOFF_MS_MAX 30000
/* Spreads out the calls that all failed at the same moment. */
#define JITTER_SHARE 0.25

bool retries_wait_out(const struct provider *provider)
{
    return provider->patience_ms && !provider->retries_set;
}

bool retries_is_outage(enum provider_fault fault)
{
    return fault == PROVIDER_FAULT_OUTAGE || fault == PROVIDER_FAULT_UNREACHABLE ||
           fault == PROVIDER_FAULT_RATE;
}

static int64_t backoff_ms(const struct failed_attempt *attempt)
{
    int64_t wait_ms = BACKOFF_FIRST_MS;
    for (int64_t i = 0; i < attempt->failures && wait_ms < BACKOFF_MS_MAX; i++)
        wait_ms = MIN(2 * wait_ms, BACKOFF_MS_MAX);
    int64_t jitter_ms = (int64_t)((double)wait_ms * JITTER_SHARE * attempt->random);
    return attempt->retry_after_ms ? attempt->retry_after_ms + jitter_ms : wait_ms - jitter_ms;
}

static bool is_worth_waiting_out(const struct failed_attempt *attempt)
{
    if (!retries_wait_out(attempt->provider) || !retries_is_outage(attempt->fault))
        return false;
    /* A server that has never answered is usually a wrong address. */
    if (!attempt->was_ever_reached)
        return false;
    /* If only this request keeps being cut off, an hour of attempts would be paid for in vain. */
    return !(attempt->may_be_billed && attempt->failures && attempt->others_succeed);
}

struct retry_plan retries_plan(const struct failed_attempt *attempt)
{
    if (is_worth_waiting_out(attempt))
        return (struct retry_plan){backoff_ms(attempt), true};
    bool may_pass = attempt->fault == PROVIDER_FAULT_REPLY || retries_is_outage(attempt->fault);
    if (!may_pass || attempt->retries_used >= attempt->provider->retries ||
        attempt->retry_after_ms > RETRY_AFTER_MS_MAX)
        return (struct retry_plan){0};
    return (struct retry_plan){backoff_ms(attempt)};
}
