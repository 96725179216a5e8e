/* broker_tools.h - the built-in tools whose work is the broker's: wakeups and background jobs. What
 * a call asks for goes into the same commit as its result, so it happens once or not at all. */
#ifndef ACTORS_KINDS_AGENT_BROKER_TOOLS_H
#define ACTORS_KINDS_AGENT_BROKER_TOOLS_H
#include <jansson.h>

#include "actors/runtime/lease.h"

/* The arguments are valid against the tool's parameters. */
typedef struct action_result broker_tool_runner(struct lease *lease, const json_t *arguments);

/* NULL if the action is not a broker tool. */
broker_tool_runner *broker_tool_for(const struct action *action);
#endif
