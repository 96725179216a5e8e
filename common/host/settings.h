/* settings.h - the few things that are set through the environment, besides TROUPE_HOME. */
#ifndef COMMON_HOST_SETTINGS_H
#define COMMON_HOST_SETTINGS_H
#include <stdint.h>

#include "common/base/error.h"

#define SLOTS_VARIABLE "TROUPE_SLOTS"
#define SLOTS_MAX 10000

struct settings {
    int64_t broker_timeout_ms; /* a worker that gets no answer for this long kills its actors */
    /* The broker ends the leases of a worker that has been silent for this long. */
    int64_t worker_timeout_ms;
    int64_t private_slots; /* of a private worker; or 0, for as many as the host has room for */
};

int settings_read(struct settings *settings, struct error *err);

/* An environment for the broker: these settings, and no provider's key. Caller frees with
 * g_strfreev. */
char **settings_environment(void);
#endif
