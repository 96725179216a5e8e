/* checkpoints.h - when a checkpoint is written. state/checkpoint.h says what one is. */
#ifndef BROKER_CORE_FLOW_CHECKPOINTS_H
#define BROKER_CORE_FLOW_CHECKPOINTS_H
#include "broker/core/state/context.h"

/* Emits a checkpoint if the run is a conversation between turns, and has had enough records since
 * its last. */
void checkpoints_write_if_due(struct core *core, struct run *run);
#endif
