/* mcp.h - a client of one Model Context Protocol server, on stdio or streamable HTTP.
 * Call http_global_init first. */
#ifndef ACTORS_TOOLS_MCP_MCP_H
#define ACTORS_TOOLS_MCP_MCP_H
#include <jansson.h>

#include "actors/runtime/child/child.h"
#include "actors/runtime/tool_context.h"

/* For a tool that has no timeout_ms. */
#define MCP_TIMEOUT_MS 60000
/* How often a server is restarted with no call answered in between. */
#define MCP_RESTARTS_MAX 3

struct mcp_tool {
    const char *name; /* the server's own */
    /* SERVER__NAME, in at most 64 of [A-Za-z0-9_-]. Unique within the server, and the same from
     * run to run. */
    const char *offered_name;
    const char *description;
    const char *parameters; /* the JSON Schema of an object, in a form that model APIs accept */
};
struct mcp_tool_list LIST_OF(struct mcp_tool);

struct mcp;

/* Connects, shakes hands and lists the tools, within tool->timeout_ms and the tool context's
 * deadline and wait hook. `spec` is how to start a stdio server, with any sandbox applied, or NULL
 * for HTTP. Borrows all three until mcp_close. The error names the server, the cause and the
 * remedy. */
struct mcp *mcp_open(const struct tool_context *tool_context, const struct tool *tool,
                     const struct child_spec *spec, struct error *err);
void mcp_close(struct mcp *mcp);

/* False for a server on HTTP that gave no session: closing it and opening it again loses nothing.
 */
bool mcp_has_state(const struct mcp *mcp);
/* True once a call has got no answer. The server may be broken, or still at work on that call. */
bool mcp_has_missed_call(const struct mcp *mcp);

/* Valid until mcp_close. */
struct mcp_tool_list mcp_tools(const struct mcp *mcp);

/* What the server says about using its tools, redacted and capped; or NULL. */
const char *mcp_instructions(const struct mcp *mcp, struct arena *arena);

/* `tool` is one of mcp_tools. A call that may have run is never sent again: with no answer it ends
 * as TOOL_UNKNOWN. A server that has died is started again first. */
struct tool_result mcp_call(struct mcp *mcp, const struct mcp_tool *tool, const json_t *arguments,
                            struct arena *arena);
#endif
