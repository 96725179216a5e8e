/* headers.h - the Mcp-* headers that repeat parts of a stateless request, for proxies. No I/O. */
#ifndef ACTORS_TOOLS_MCP_HEADERS_H
#define ACTORS_TOOLS_MCP_HEADERS_H
#include "actors/net/http.h"
#include "common/base/loose_json.h"

/* `headers` is an array of struct http_header. */
void headers_add(GArray *headers, const char *name, const char *value);

/* Adds the method, the tool's name, and each argument that `input_schema` marks with x-mcp-header.
 * The schema may be NULL. */
void headers_mirror(GArray *headers, const json_t *request, const json_t *input_schema,
                    struct arena *arena);
#endif
