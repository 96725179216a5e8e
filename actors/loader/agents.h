/* agents.h - the `agents` key: every kind of participant. */
#ifndef ACTORS_LOADER_AGENTS_H
#define ACTORS_LOADER_AGENTS_H
#include "actors/loader/loader.h"
#include "actors/loader/map_keys.h"

/* Fills loader->agents, after prices_read and tools_expand_urls. `model` is the file's default, or
 * NULL. */
int agents_read(struct loader *loader, const struct node *agents, const struct node *model);

key_reader read_tags; /* struct texts */
#endif
