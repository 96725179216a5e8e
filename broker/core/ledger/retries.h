/* retries.h - what follows a failed attempt at a model call: another attempt, a fallback, or
 * nothing. These are pure decisions. */
#ifndef BROKER_CORE_LEDGER_RETRIES_H
#define BROKER_CORE_LEDGER_RETRIES_H
#include "common/protocol/types.h"

/* A call with a fixed number of retries fails if it is asked to wait longer than this. */
#define RETRY_AFTER_MS_MAX ((int64_t)10 * 60 * 1000)

struct failed_attempt {
    const struct provider *provider;
    enum provider_fault fault;
    bool may_be_billed;
    int64_t retry_after_ms; /* what the provider asked for, or 0 */
    int64_t failures;       /* of this call at this model, before this one */
    int64_t retries_used;   /* how many of those counted against the provider's `retries` */
    bool was_ever_reached;  /* the provider has answered some call, at some time */
    bool others_succeed;    /* at this model, since this call last failed */
    double random;          /* from 0 to 1 */
};

struct retry_plan {
    int64_t wait_ms; /* before this model is tried again; 0 if it is not */
    bool waits_out;  /* the failure is the provider's, and does not count against `retries` */
};

struct retry_plan retries_plan(const struct failed_attempt *attempt);

/* True if calls wait for this provider as long as its `patience_s`, and false if its file gives
 * them a fixed number of `retries` instead. */
bool retries_wait_out(const struct provider *provider);
/* True for the faults that say something about the provider, and not about the one request. */
bool retries_is_outage(enum provider_fault fault);
#endif
