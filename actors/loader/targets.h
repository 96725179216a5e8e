/* targets.h - an agent's `delegates` and `handoffs`, which its model is offered as tools. */
#ifndef ACTORS_LOADER_TARGETS_H
#define ACTORS_LOADER_TARGETS_H
#include "actors/loader/map_keys.h"

/* Adds a tool of this kind to the agent's for each name in the list, which may be NULL. The targets
 * may not have been read yet, so the tools have only their names. */
int targets_read(struct loader *loader, const struct node *list, enum tool_kind kind,
                 struct agent *agent);

/* Completes those tools, once every participant and sub-pipeline has been read. */
int targets_describe(struct loader *loader);

/* Runs composition_check on loader->everyone, and gives its error a line. */
int targets_check(struct loader *loader);
#endif
