/* offers.h - how a tool is described to a model, without starting anything. */
#ifndef ACTORS_TOOLS_OFFERS_H
#define ACTORS_TOOLS_OFFERS_H
#include <jansson.h>

#include "actors/model/model.h"
#include "common/protocol/recording.h"
#include "common/schema/from_text.h"

/* False for an MCP server, which must be asked, and for a built-in that this version lacks. */
bool offer_of(const struct tool *tool, struct tool_offer *offer);

/* All that an agent's tools add to its prompt. */
struct offered {
    struct tool_offer_list tools; /* but for those that it may never call */
    const char *instructions;     /* of the servers whose tools are offered, or NULL */
};

/* Each MCP server's tools are taken from the listing, which the result borrows from. */
struct offered offers_for(const struct agent *agent, const struct server_listing *listing,
                          struct arena *arena);
/* A server that the listing lacks has no tools. */
struct listed_server offers_of_server(const struct server_listing *listing, const char *name);
#endif
