/* notify.h - giving one event to the pipeline's `notify` command. */
#ifndef ACTORS_KINDS_NOTIFY_NOTIFY_H
#define ACTORS_KINDS_NOTIFY_NOTIFY_H
#include "actors/runtime/lease.h"

/* How it went, or NULL if the broker wanted the lease back first. */
const struct turn_end *notify_run(struct lease *lease);
#endif
