/* mcp_message.h - the JSON-RPC message that an exchange holds, and responses to it. */
#ifndef ACTORS_WEB_ADAPTERS_MCP_MESSAGE_H
#define ACTORS_WEB_ADAPTERS_MCP_MESSAGE_H
#include "actors/web/exchange.h"

#define MCP_META "io.modelcontextprotocol/"
#define MCP_SESSION_HEADER "Mcp-Session-Id"

/* NULL unless it has a string or an integer as its id. */
json_t *mcp_message_id(const struct exchange *exchange);
/* A member of params._meta, or NULL. */
json_t *mcp_message_meta(const struct exchange *exchange, const char *name);
/* The revision that it names itself, as every request does from 2026-07-28 on; or NULL. */
const char *mcp_message_revision(const struct exchange *exchange);

/* The caller owns these. The first takes the result. */
json_t *mcp_message_result(const struct exchange *exchange, json_t *result);
json_t *mcp_server_info(void);
#endif
