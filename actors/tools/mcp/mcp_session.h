/* mcp_session.h - finds out which revision of MCP a server speaks, and makes requests in it. */
#ifndef ACTORS_TOOLS_MCP_MCP_SESSION_H
#define ACTORS_TOOLS_MCP_MCP_SESSION_H
#include "actors/tools/mcp/mcp_transport.h"

struct session {
    struct transport *transport;
    const char *version; /* that the last handshake agreed on, or NULL */
    json_int_t last_id;
    char *instructions; /* that the last handshake gave, or NULL. The owner frees it */
};

/* After a failure the transport is disconnected. */
struct exchange session_handshake(struct session *session, int64_t deadline_ms,
                                  struct arena *arena);

/* Takes the reference to params. A reply whose result is not an object ends as EXCHANGE_REFUSED,
 * though it counts as delivered. A request with an input_schema is a tool's call, and is cancelled
 * if the wait is given up. */
struct exchange session_request(struct session *session, const char *method, json_t *params,
                                const json_t *input_schema, int64_t deadline_ms,
                                struct arena *arena);
#endif
