/* actor.h - the life of one actor process. */
#ifndef ACTORS_WORKER_ACTOR_H
#define ACTORS_WORKER_ACTOR_H
#include "actors/runtime/lease.h"

/* Takes turns until it is dismissed. Returns an exit status. */
int actor_main(const struct uplink *uplink, const struct host *host, const char *id);
#endif
