/* throttles.h - how fast each provider is called, over all runs and hosts. Files share a throttle
 * when they name the same URL and key variable; each call is held to its own file's limits. */
#ifndef BROKER_CORE_THROTTLES_H
#define BROKER_CORE_THROTTLES_H
#include "broker/core/state.h"

struct throttle;

/* Good until a tick finds that no call waits. */
struct throttle *throttles_find(struct core *core, const struct provider *provider);

/* How long until a call may begin: 0 for now, or INT64_MAX until an open one ends. */
int64_t throttle_wait_ms(const struct core *core, struct throttle *throttle,
                         const struct provider *provider);

/* `is_new` is false for a call that was open when the broker started. */
void throttles_open_call(struct core *core, const struct provider *provider, bool is_new);
void throttles_close_call(struct core *core, const struct provider *provider);
/* For a Retry-After. */
void throttles_back_off(struct core *core, const struct provider *provider, int64_t wait_ms);

void throttles_forget_unused(struct core *core);
#endif
