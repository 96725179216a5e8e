/* command.h - the turn of a participant that is a program. */
#ifndef ACTORS_KINDS_COMMAND_COMMAND_H
#define ACTORS_KINDS_COMMAND_COMMAND_H
#include "actors/runtime/lease.h"

/* How the turn ended, or NULL if the broker wanted the lease back first. */
const struct turn_end *command_take_turn(struct lease *lease);
#endif
