/* receivers.h - checks the agents that can take over a step, whose reply then stands for that of
 * the step's own agent. */
#ifndef ACTORS_LOADER_RECEIVERS_H
#define ACTORS_LOADER_RECEIVERS_H
#include "actors/loader/loader.h"

/* For a reader of one field of the agent's reply, or of all of it if `field` is NULL. Fails unless
 * each receiver's output_schema promises the same. The error has no place, and is put in `why`. */
int receivers_check_schema(struct loader *loader, const struct agent *giver, const char *field,
                           struct error *why);
#endif
