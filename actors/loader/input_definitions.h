/* input_definitions.h - the file's `inputs`. */
#ifndef ACTORS_LOADER_INPUT_DEFINITIONS_H
#define ACTORS_LOADER_INPUT_DEFINITIONS_H
#include "actors/loader/loader.h"

/* Sets the list, and loader->inputs. The node may be NULL. */
int inputs_read(struct loader *loader, const struct node *inputs, struct input_list *list);
#endif
