/* claude_code.h - the turn of a participant that is Claude Code. */
#ifndef ACTORS_KINDS_CLAUDE_CODE_CLAUDE_CODE_H
#define ACTORS_KINDS_CLAUDE_CODE_CLAUDE_CODE_H
#include "actors/runtime/lease.h"

/* A Claude Code process that is kept running between turns. */
struct claude;

/* How the turn ended, or NULL if the broker wanted the lease back first. *kept is the child from
 * the participant's last turn, or NULL, and afterwards the one for its next. */
const struct turn_end *claude_take_turn(struct lease *lease, struct claude **kept);

/* Accepts NULL. */
void claude_close(struct claude *claude);
#endif
