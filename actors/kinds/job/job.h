/* job.h - a background job: a command that a model wrote, in an actor of its own. */
#ifndef ACTORS_KINDS_JOB_JOB_H
#define ACTORS_KINDS_JOB_JOB_H
#include "actors/runtime/lease.h"

/* How it ended, or NULL if the broker wanted the lease back before it began. */
const struct turn_end *job_run(struct lease *lease);
#endif
