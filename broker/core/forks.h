/* forks.h - a run that begins with another's work. The turns are copied, so the other can be
 * pruned. */
#ifndef BROKER_CORE_FORKS_H
#define BROKER_CORE_FORKS_H
#include "broker/core/flow.h"

/* Fails unless a run of that pipeline can keep all of the source's work before that participant. */
int forks_check(const struct run *source, const struct pipeline *pipeline, const char *from,
                struct error *err);
/* For a run that has just started: keeps every turn that the flow reaches without passing `from`.
 */
void forks_begin(struct core *core, struct run *run, const struct run *source, const char *from);

/* The part of that for one activation. */
void forks_keep_turns(struct survey *survey, struct activation *activation);
#endif
