/* turns.h - what one participant does next: take a turn, wait, sleep, or pass its reply on. */
#ifndef BROKER_CORE_FLOW_TURNS_H
#define BROKER_CORE_FLOW_TURNS_H
#include "broker/core/flow/walk.h"

/* The activation for a participant that the flow has reached, with that conversation before it. */
struct activation *turns_activation(struct run *run, const char *path, const char *agent,
                                    const struct message *conversation);
/* Returns FLOW_DONE once the activation's reply can be passed on. */
enum flow_state turns_advance(struct walk_context *context, struct activation *activation);
/* Adds the activation's reply to the run's outputs, unless it is there. */
void turns_yield(struct core *core, const struct activation *activation, enum output_kind kind);

/* Tells the actor that holds the activation's lease to let go, even if it waits for a grant. */
void turns_halt(struct core *core, struct activation *activation);
/* Ends the open turn, with its call, requests and actions. `report` is the actor's, or 0. */
void turns_finish(struct core *core, struct turn *turn, int64_t report,
                  struct record_turn_finished end);
/* Ends whatever the run's closed activations still have. Returns FLOW_BUSY until their actors have
 * let go. */
enum flow_state turns_end_closed(struct core *core, struct run *run);
#endif
