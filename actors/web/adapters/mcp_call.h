/* mcp_call.h - a published pipeline as an MCP tool, and one call of it. */
#ifndef ACTORS_WEB_ADAPTERS_MCP_CALL_H
#define ACTORS_WEB_ADAPTERS_MCP_CALL_H
#include "actors/web/exchange.h"

/* A tool's entry in tools/list. Caller owns it. */
json_t *mcp_describe_tool(const struct publication *publication);

/* Starts the run, and responds when it has stopped. */
void mcp_call_start(struct exchange *exchange, const struct publication *publication,
                    json_t *params);
/* Ends the same client's call with that JSON-RPC id, if there is one, and cancels its run. */
void mcp_call_cancel(struct exchange *exchange, const json_t *id);

/* The result of a call that has failed, which the calling model gets to read. Caller owns it. */
json_t *mcp_call_failure(const char *message);
#endif
