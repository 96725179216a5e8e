/* step_tree.h - the `steps` key: a tree of agents' names, and of the steps that hold others. */
#ifndef ACTORS_LOADER_STEP_TREE_H
#define ACTORS_LOADER_STEP_TREE_H
#include "actors/loader/map_keys.h"

struct steps_reading {
    struct loader *loader;
    GHashTable *used; /* from the name of each agent in the steps to a zeroed enum output_kind */
    int nesting;
    const struct step *for_each; /* the innermost around the step in hand, or NULL */
    GPtrArray *isolated_steps;   /* those that have been read to their end */
    GPtrArray *appliers; /* struct agent: the participant that is made for each apply step */
};

int steps_read(struct steps_reading *reading, const struct node *list, struct step *root);
/* The default: one step for each of these members of `agents`. */
int steps_of_agents(struct steps_reading *reading, struct node_list agents, struct step *root);
#endif
