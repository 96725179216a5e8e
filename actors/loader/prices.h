/* prices.h - the `prices` key, and the order in which the sources of prices are asked. */
#ifndef ACTORS_LOADER_PRICES_H
#define ACTORS_LOADER_PRICES_H
#include "actors/loader/loader.h"

/* After providers_read. The node is NULL if the file has no such key. */
int prices_read(struct loader *loader, const struct node *prices);

/* Sets model->rates, to none if no source knows the model. Fails only on a broken price file. */
int prices_apply(struct loader *loader, struct model *model);
#endif
