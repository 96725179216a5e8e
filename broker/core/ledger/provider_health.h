/* provider_health.h - whether a model is answering at its provider, over all runs and hosts.
 *
 * After a few failures in a row the model is down: one call at a time is let through as a probe,
 * with growing gaps, until one succeeds. After a 429 its calls are paced, and the pace rises again
 * with each success. The state is kept for each model, because providers limit and lose their
 * models one by one, and a fallback is often another model at the same provider. */
#ifndef BROKER_CORE_LEDGER_PROVIDER_HEALTH_H
#define BROKER_CORE_LEDGER_PROVIDER_HEALTH_H
#include "broker/core/state/context.h"

struct health;

/* When a call may begin, as far as its model's health goes. */
struct health_wait {
    int64_t wait_ms;  /* 0 for now, or INT64_MAX until the open probe has ended */
    int64_t asked_ms; /* how much of that the provider itself has asked for, by Retry-After */
    bool is_down;     /* a call that has a fallback should use it, unless this one is the probe */
    bool is_scarce;   /* calls are let through so seldom that only the next needs an actor */
};

/* Valid until a tick finds that no call is waiting. */
struct health *health_find(struct core *core, const struct model *model);
void health_destroy(struct health *health);

/* `provider` is as the call's own file describes it. */
struct health_wait health_wait(const struct core *core, const struct health *health,
                               const struct provider *provider);
/* True if a call was lately refused for want of credit. */
bool health_lacks_credit(const struct core *core, const struct health *health);
/* True if a call has succeeded since the record with that seq. */
bool health_has_recovered_since(const struct health *health, int64_t seq);
/* The error of the latest failure, or NULL. */
const char *health_error(const struct health *health);

void health_open_call(struct core *core, struct health *health, const struct call *call);
/* `settlement` is NULL for a call that was lost with its actor. */
void health_close_call(struct core *core, struct health *health, const struct call *call,
                       const struct settlement *settlement);

/* The models that are down, paced or out of credit. In the arena. */
struct provider_row_list health_describe(const struct core *core, struct arena *arena);
void health_forget_unused(struct core *core);
#endif
