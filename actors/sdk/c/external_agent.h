/* external_agent.h - runs the step loop with the user's decide and execute functions. */
#ifndef ACTORS_SDK_C_EXTERNAL_AGENT_H
#define ACTORS_SDK_C_EXTERNAL_AGENT_H
#include "actors/net/http.h"
#include "actors/runtime/lease.h"
#include "actors/sdk/c/troupe.h"

/* How the turn ended, or NULL if the lease was taken away first. */
const struct turn_end *sdk_take_turn(struct lease *lease, const struct troupe_agent *agent,
                                     struct http *http);
#endif
