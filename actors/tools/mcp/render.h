/* render.h - the result of tools/call, as text for a model. No I/O. */
#ifndef ACTORS_TOOLS_MCP_RENDER_H
#define ACTORS_TOOLS_MCP_RENDER_H
#include "common/base/loose_json.h"

/* Never empty. Neither redacted nor capped. Caller frees. */
char *render_result(const json_t *result);
#endif
