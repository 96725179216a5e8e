/* toolbox.h - all of one agent's tools, of whatever kind, behind their names. */
#ifndef ACTORS_TOOLS_TOOLBOX_H
#define ACTORS_TOOLS_TOOLBOX_H
#include "actors/tools/offers.h"
#include "actors/tools/tool.h"

struct toolbox;

/* Starts the agent's MCP servers. Borrows the agent, and what the site points to. */
struct toolbox *toolbox_open(const struct agent *agent, const struct site *site, struct error *err);
void toolbox_close(struct toolbox *toolbox);

bool toolbox_has_servers(const struct toolbox *toolbox);

/* What the model is told of: all but those that are denied. */
struct tool_offer_list toolbox_offers(const struct toolbox *toolbox);

/* Sets the action's source, and its fault if it names no tool or has the wrong arguments. */
void toolbox_vet(const struct toolbox *toolbox, struct action *action, struct arena *arena);

struct tool_result toolbox_run(struct toolbox *toolbox, const struct site *site,
                               const struct action *action, struct arena *arena);
#endif
