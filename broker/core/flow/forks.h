/* forks.h - which turns a new run can keep from the run that it is forked from. */
#ifndef BROKER_CORE_FLOW_FORKS_H
#define BROKER_CORE_FLOW_FORKS_H
#include "broker/core/flow/walk.h"

/* Fails if a fork at the participant `from` would redo unfinished work, or has other steps before
 * that participant than the source had. */
int forks_check(const struct run *source, const struct pipeline *pipeline, const char *from,
                struct error *err);
/* Copies one activation's finished turns from the source run into the fork, if the same participant
 * had the same conversation before it there. */
void forks_keep_turns(struct walk_context *context, struct activation *activation);
#endif
