/* agent.h - the turn of a participant that is a model with tools. */
#ifndef ACTORS_KINDS_AGENT_AGENT_H
#define ACTORS_KINDS_AGENT_AGENT_H
#include "actors/runtime/lease.h"

struct http;
struct toolbox;

/* A toolbox whose MCP servers stay running from one lease to the next. */
struct kept_toolbox {
    struct toolbox *toolbox; /* or NULL */
    /* If it may serve any run: all that it was opened with. NULL if it belongs to the participant
     * of the last lease. */
    GString *reusable_for;
};

void kept_toolbox_clear(struct kept_toolbox *kept);

/* Returns how the turn ended, or NULL if the broker wanted the lease back first. The caller clears
 * `kept` after the last lease. */
const struct turn_end *agent_take_turn(struct lease *lease, struct http *http,
                                       struct kept_toolbox *kept);
#endif
