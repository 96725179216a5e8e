/* children.h - work that a participant has other participants do: its delegations, or if it is a
 * pipeline, its whole flow. A parent holds no actor and no slot while it only waits for these. */
#ifndef BROKER_CORE_FLOW_CHILDREN_H
#define BROKER_CORE_FLOW_CHILDREN_H
#include "broker/core/flow/walk.h"

/* Advances the delegates that the activation's latest step is waiting for. Each one's reply, or its
 * failure, becomes the result of its action. Returns the union of the states of those that go on.
 */
enum flow_state children_advance_delegates(struct walk_context *context,
                                           const struct activation *parent);

/* For a participant that is a pipeline and has a prompt to answer. Returns FLOW_DONE once its turn
 * has finished. */
enum flow_state children_advance_pipeline(struct walk_context *context,
                                          struct activation *activation);
#endif
