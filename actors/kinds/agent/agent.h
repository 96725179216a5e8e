/* agent.h - a model agent: a mind made of a model, a way of reasoning, and tools. */
#ifndef ACTORS_KINDS_AGENT_AGENT_H
#define ACTORS_KINDS_AGENT_AGENT_H
#include "actors/runtime/lease.h"

struct http;
struct toolbox;

/* How the turn ended, or NULL if the broker wanted the lease back first. *kept is a toolbox whose
 * servers go on from one lease to the next, or NULL; the caller closes the last. */
const struct turn_end *agent_take_turn(struct lease *lease, struct http *http,
                                       struct toolbox **kept);
#endif
