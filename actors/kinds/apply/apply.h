/* apply.h - the turn of an `apply` step, which puts an isolated step's patch in the workspace. */
#ifndef ACTORS_KINDS_APPLY_APPLY_H
#define ACTORS_KINDS_APPLY_APPLY_H
#include "actors/runtime/lease.h"

/* NULL if the broker wants the lease back. */
const struct turn_end *apply_take_turn(struct lease *lease);
#endif
