/* rpc.h - MCP's JSON-RPC messages. No I/O. The caller owns what is returned. */
#ifndef ACTORS_TOOLS_MCP_RPC_H
#define ACTORS_TOOLS_MCP_RPC_H
#include "common/base/arena.h"
#include "common/base/loose_json.h"

/* The revision that has no handshake: each request carries it, and there are no sessions. */
#define MCP_STATELESS_VERSION "2026-07-28"

/* These take the reference to params. */
json_t *rpc_request(json_int_t id, const char *method, json_t *params);
json_t *rpc_notification(const char *method, json_t *params);

/* The answer to one of the server's own requests. It takes the reference to `result`. With none,
 * it answers ping, and refuses the rest. */
json_t *rpc_answer(const json_t *request, json_t *result);

/* Answers one of the server's own requests. */
typedef void rpc_answerer(void *context, const json_t *request);

/* Takes in a message or a batch from the server. Requests go to `answer`. Returns the reply to
 * `awaited` if it is there. All else, such as a late reply, is dropped. */
json_t *rpc_receive(json_t *received, const json_t *awaited, rpc_answerer *answer, void *context);

/* For a reply with no result: "error -32602: Unknown tool". Not redacted. */
const char *rpc_describe_error(const json_t *reply, struct arena *arena);
#endif
