/* catalog.h - gathers the pages of tools/list, and names the tools for a model. No I/O. */
#ifndef ACTORS_TOOLS_MCP_CATALOG_H
#define ACTORS_TOOLS_MCP_CATALOG_H
#include "actors/tools/mcp/mcp.h"

#define CATALOG_TOOLS_MAX 1000
#define CATALOG_PAGES_MAX 1000
#define CATALOG_BYTES_MAX (4 * MIB)

struct catalog;

struct catalog *catalog_create(void);
void catalog_destroy(struct catalog *catalog);

/* Takes in one result. *cursor is what to ask for next, or NULL at the end; it lives as long as the
 * catalog. The error follows the server's name in a sentence. */
int catalog_add_page(struct catalog *catalog, const json_t *result, const char **cursor,
                     struct error *err);

/* Once every page is in. The list lives as long as the catalog. */
struct mcp_tool_list catalog_offer(struct catalog *catalog, const char *server_name,
                                   const struct secrets *secrets);

/* The schema as the server gave it, for a tool of the catalog. Never NULL. */
const json_t *catalog_input_schema(const struct catalog *catalog, const char *name);
#endif
