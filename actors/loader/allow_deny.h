/* allow_deny.h - the `allow` and `deny` keys. */
#ifndef ACTORS_LOADER_ALLOW_DENY_H
#define ACTORS_LOADER_ALLOW_DENY_H
#include "actors/loader/map_keys.h"

/* Refuses a glob that can match none of the tools, since a typo in `deny` would let one run. An MCP
 * server's name becomes NAME__*. The node is NULL if the agent has no such key. */
int allow_deny_read(struct loader *loader, const struct node *node, struct tool_list tools,
                    struct texts *globs);
/* The same, for an agent whose tools the file does not list. */
int allow_deny_read_unchecked(struct loader *loader, const struct node *node, struct texts *globs);
#endif
