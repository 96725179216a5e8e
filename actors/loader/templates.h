/* templates.h - reads the templates of a pipeline file, and checks every name in them. */
#ifndef ACTORS_LOADER_TEMPLATES_H
#define ACTORS_LOADER_TEMPLATES_H
#include "actors/loader/map_keys.h"

/* Reads a const char *: the file's `task`. The inputs must have been read. */
key_reader read_task;

/* Checks the syntax and the inputs of the template in a scalar. Its other names are checked at each
 * of the agent's steps. */
int templates_add(struct loader *loader, const char *agent, const struct node *node);

/* Does that for the instructions, the prompt and the command of the agent that `node` defines,
 * whose other keys have been read. It also reads `instructions_file`. */
int templates_read_agent(struct loader *loader, const struct node *node, struct agent *agent,
                         struct command *command);

/* Checks the agent's templates at one of its steps. `ran` holds the names of those that are sure to
 * have replied by then, and `for_each` is the innermost around the step. Either may be NULL. */
int templates_check_step(struct loader *loader, const char *agent, GHashTable *ran,
                         const struct step *for_each);

/* The same for a delegate, which starts from nothing but its task. */
int templates_check_delegate(struct loader *loader, const char *agent);

/* The same for the agent of a conversation, whose `prompt` is not used. */
int templates_check_conversation(struct loader *loader, const char *agent);

bool templates_use_task(struct loader *loader, const char *agent);
#endif
