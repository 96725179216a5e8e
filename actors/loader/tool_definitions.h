/* tool_definitions.h - the top-level `tools` key, and an agent's choice among them. */
#ifndef ACTORS_LOADER_TOOL_DEFINITIONS_H
#define ACTORS_LOADER_TOOL_DEFINITIONS_H
#include "actors/loader/map_keys.h"

#define TOOL_NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-"
/* Between the name of an MCP server and that of its tool. */
#define SERVER_SEPARATOR "__"
#define NO_PARAMETERS "{\"type\":\"object\",\"properties\":{}}"
/* The most tools that one agent may have. OpenAI takes no more in one call. */
#define AGENT_TOOLS_MAX 128

bool is_tool_name(const char *name);

/* Fills loader->tools and adds to loader->secrets. The node is NULL if the file has no such key. */
int tools_read(struct loader *loader, const struct node *tools);
/* Expands the variables in MCP servers' URLs. Call it once loader->secrets is complete. */
int tools_expand_urls(struct loader *loader, const struct node *tools);

/* struct tool_list */
key_reader read_tool_names;
#endif
