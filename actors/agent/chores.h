/* chores.h - the built-in tools whose work is the broker's: wakeups and background jobs. What a
 * call asks for goes into the same commit as its result, so it happens once or not at all. */
#ifndef ACTORS_AGENT_CHORES_H
#define ACTORS_AGENT_CHORES_H
#include <jansson.h>

#include "actors/runtime/lease.h"

/* The arguments are valid against the tool's parameters. */
typedef struct action_result chore_runner(struct lease *lease, const json_t *arguments);

/* NULL if the action is not a chore. */
chore_runner *chore_for(const struct action *action);
#endif
