/* rate_limits.h - the limits that files set on calls to a provider, over all runs and hosts.
 * Pipelines share a limit when they name the same URL and key variable. Each call is held to its
 * own file's numbers.
 */
#ifndef BROKER_CORE_LEDGER_RATE_LIMITS_H
#define BROKER_CORE_LEDGER_RATE_LIMITS_H
#include "broker/core/state/context.h"

struct rate_limit;

/* Valid until a tick finds that no call is waiting. */
struct rate_limit *rate_limits_find(struct core *core, const struct provider *provider);

/* How long until a call may begin: 0 for now, or INT64_MAX if an open one must end first. */
int64_t rate_limit_wait_ms(const struct core *core, struct rate_limit *limit,
                           const struct provider *provider);

/* `is_new` is false for a call that was open when the broker started. */
void rate_limits_open_call(struct core *core, const struct provider *provider, bool is_new);
void rate_limits_close_call(struct core *core, const struct provider *provider);
/* Notes whether the provider has just answered a call, and returns whether it ever has. */
bool rate_limits_note_answer(struct core *core, const struct provider *provider, bool has_answered);

void rate_limits_forget_unused(struct core *core);
#endif
