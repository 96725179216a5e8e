/* condition_check.h - checks what a step asks of a reply against that agent's output_schema. */
#ifndef ACTORS_LOADER_CONDITION_CHECK_H
#define ACTORS_LOADER_CONDITION_CHECK_H
#include "actors/loader/map_keys.h"

struct condition {
    const struct node *agent, *field; /* with no field, it reads the exit status */
};

/* Sets the agent and the field of a step that has its kind. `ran` holds the names of the agents
 * that are sure to have replied by then. */
int condition_read(struct loader *loader, const struct condition *condition, GHashTable *ran,
                   struct step *step);

/* A value that the step's field is compared with, in the form of `equals` and `label`. NULL if the
 * field can never have it. */
const char *condition_value(struct loader *loader, const struct step *step, const struct node *node,
                            const char *text);

/* For an apply step: fails if its field can be none of the isolated steps' names, or if its schema
 * lists a value that is not one of them. */
int condition_check_names(struct loader *loader, const struct step *step, const struct node *node,
                          struct texts names);
#endif
