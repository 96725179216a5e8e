/* replay_state.h - how far a replay has come in its recording. */
#ifndef BROKER_CORE_STATE_REPLAY_STATE_H
#define BROKER_CORE_STATE_REPLAY_STATE_H
#include "common/protocol/message.h"
#include "common/protocol/record.h"

struct replay_state;

/* Borrows `replay`. */
struct replay_state *replay_state_create(const struct replay_source *replay);
void replay_state_destroy(struct replay_state *state);

void replay_state_apply(struct replay_state *state, const struct record *record);

/* For the actor that is given the turn with that id. In the arena. */
const struct replay_position *replay_state_position(const struct replay_state *state, int64_t turn,
                                                    struct arena *arena);
#endif
