/* elicitation.h - a server's request for a person's input, as a question and its answer. */
#ifndef ACTORS_TOOLS_MCP_ELICITATION_H
#define ACTORS_TOOLS_MCP_ELICITATION_H
#include "actors/runtime/tool_context.h"
#include "common/base/loose_json.h"

bool is_elicitation(const json_t *request);

/* Asks a person, and returns the result for the server, which the caller owns. Its action is
 * "cancel" if nobody can be asked, or the request is malformed or too large to show whole. */
json_t *elicitation_ask(const struct tool_context *tool_context, const char *server,
                        const json_t *request);
#endif
