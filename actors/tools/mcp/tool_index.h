/* tool_index.h - gathers the pages of tools/list, and names the tools for a model. No I/O. */
#ifndef ACTORS_TOOLS_MCP_TOOL_INDEX_H
#define ACTORS_TOOLS_MCP_TOOL_INDEX_H
#include "actors/tools/mcp/mcp.h"

#define TOOL_INDEX_TOOLS_MAX 1000
#define TOOL_INDEX_PAGES_MAX 1000
#define TOOL_INDEX_BYTES_MAX (4 * MIB)

struct tool_index;

struct tool_index *tool_index_create(void);
void tool_index_destroy(struct tool_index *tool_index);

/* Takes in one result. *cursor is what to ask for next, or NULL at the end; it lives as long as the
 * catalog. The error follows the server's name in a sentence. */
int tool_index_add_page(struct tool_index *tool_index, const json_t *result, const char **cursor,
                        struct error *err);

/* Once every page is in. The list lives as long as the catalog. */
struct mcp_tool_list tool_index_offer(struct tool_index *tool_index, const char *server_name,
                                      const struct secrets *secrets);

/* The schema as the server gave it, for a tool of the catalog. Never NULL. */
const json_t *tool_index_input_schema(const struct tool_index *tool_index, const char *name);
#endif
