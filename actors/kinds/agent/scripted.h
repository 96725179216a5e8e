/* scripted.h - answers a model call from the script that travels with the pipeline. */
#ifndef ACTORS_KINDS_AGENT_SCRIPTED_H
#define ACTORS_KINDS_AGENT_SCRIPTED_H
#include "actors/model/attempt.h"
#include "actors/runtime/lease.h"

/* `number` says which of the agent's replies is due, from 1. The broker counts them, since several
 * actors may be taking this agent's turns. */
struct attempt scripted_attempt(struct lease *lease, int64_t number);
#endif
