/* script_file.h - the model script/FILE, whose replies are written in that file. */
#ifndef ACTORS_LOADER_SCRIPT_FILE_H
#define ACTORS_LOADER_SCRIPT_FILE_H
#include "actors/loader/loader.h"

/* False if the pipeline has a provider of its own that is called "script". */
bool script_is_named_by(const struct loader *loader, const char *reference);

/* Reads the file, and makes the model one that has no replies yet. */
int script_resolve(struct loader *loader, const struct node *node, const char *reference,
                   struct model *model);

/* Gives each of the agent's script models the replies that its file has for this agent. */
int script_fill_agent(struct loader *loader, struct agent *agent);
#endif
