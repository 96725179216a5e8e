/* offers.h - how a tool is described to a model, without starting anything. */
#ifndef ACTORS_TOOLS_OFFERS_H
#define ACTORS_TOOLS_OFFERS_H
#include <jansson.h>

#include "actors/model/model.h"

struct schema;

/* False for an MCP server, which must be asked, and for a built-in that this version lacks. */
bool offer_of(const struct tool *tool, struct tool_offer *offer);

struct schema *compile_schema_text(const char *text, struct error *err);

/* A call's arguments, which the caller owns; or NULL, with the reason. The schema may be NULL. */
json_t *parse_arguments(const char *text, const struct schema *schema, struct error *err);
#endif
