/* model_choice.h - a model as the file chooses it: a name, or a map with `model`, `effort` and
 * `request`. */
#ifndef ACTORS_LOADER_MODEL_CHOICE_H
#define ACTORS_LOADER_MODEL_CHOICE_H
#include "actors/loader/map_keys.h"

/* Each is NULL if it was not given. */
struct model_choice {
    const struct node *name, *effort, *request;
};

/* struct model_choice, which it replaces whole. */
key_reader read_model_choice;

/* From the `model` at the top of the file, which may be NULL, or from --model. */
int model_choice_read_default(struct loader *loader, const struct node *node,
                              struct model_choice *choice);

/* Completes a model that has only its temperature and any max_tokens from the file. With --model,
 * that takes the place of the choice's name. */
int model_choice_resolve(struct loader *loader, const struct model_choice *choice,
                         struct model *model);

/* The `fallback` key, which may be NULL. Each model starts as a copy of `shared`. With --model
 * there are none. */
int fallbacks_read(struct loader *loader, const struct node *node, const struct model *shared,
                   struct model_list *fallbacks);
#endif
