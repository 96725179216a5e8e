/* agent.h - the turn of a participant that is a model with tools. */
#ifndef ACTORS_KINDS_AGENT_AGENT_H
#define ACTORS_KINDS_AGENT_AGENT_H
#include "actors/runtime/lease.h"

struct http;
struct toolbox;

/* Returns how the turn ended, or NULL if the broker wanted the lease back first. *kept is NULL, or
 * a toolbox whose MCP servers stay running from one lease to the next. The caller closes it after
 * the last lease. */
const struct turn_end *agent_take_turn(struct lease *lease, struct http *http,
                                       struct toolbox **kept);
#endif
