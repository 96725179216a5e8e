/* local_broker.h - whoever needs the broker of a state directory, and finds none, starts it. */
#ifndef ACTORS_CONNECTION_LOCAL_BROKER_H
#define ACTORS_CONNECTION_LOCAL_BROKER_H
#include <sys/types.h>

#include "common/host/home.h"

/* Does nothing while a broker holds the lock. *pid is the one that this process last started, or
 * 0; it is reaped here. */
int local_broker_ensure(const struct home *home, pid_t *pid, struct error *err);
#endif
