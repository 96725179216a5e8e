/* replay.h - takes any participant's turn in a replay. A model agent runs its usual step loop on
 * the recorded replies and results. Any other participant gives its recorded reply, and runs
 * nothing. */
#ifndef ACTORS_KINDS_REPLAY_REPLAY_H
#define ACTORS_KINDS_REPLAY_REPLAY_H
#include "actors/runtime/lease.h"

/* NULL if the broker wants the lease back. */
const struct turn_end *replay_take_turn(struct lease *lease);
#endif
