/* turns.h - what one participant does next: take a turn, wait, sleep, or pass its reply on. */
#ifndef BROKER_CORE_TURNS_H
#define BROKER_CORE_TURNS_H
#include "broker/core/flow.h"

/* For a participant that the flow has reached, with that conversation. */
struct activation *turns_activation(struct run *run, const char *key, const char *agent,
                                    const struct utterance *conversation);
/* FLOW_DONE once its `reply` can be passed on. */
enum flow_state turns_advance(struct survey *survey, struct activation *activation);
/* Unless it has already. */
void turns_yield(struct core *core, const struct activation *activation, enum output_kind kind);

/* Ends the open turn, and closes all that it has open. `report` is the actor's, or 0. */
void turns_finish(struct core *core, struct turn *turn, int64_t report,
                  struct record_turn_finished end);
#endif
