/* offers.h - how a tool is described to a model, without starting anything. */
#ifndef ACTORS_TOOLS_OFFERS_H
#define ACTORS_TOOLS_OFFERS_H
#include <jansson.h>

#include "actors/model/model.h"
#include "common/schema/from_text.h"

/* False for an MCP server, which must be asked, and for a built-in that this version lacks. */
bool offer_of(const struct tool *tool, struct tool_offer *offer);

#endif
