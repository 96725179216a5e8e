/* providers.h - the built-in providers, the `providers` key, and the provider/model notation. */
#ifndef ACTORS_LOADER_PROVIDERS_H
#define ACTORS_LOADER_PROVIDERS_H
#include "actors/loader/loader.h"

/* Fills loader->providers and loader->secrets. The node is NULL if the file has no such key. */
int providers_read(struct loader *loader, const struct node *providers);

/* Sets the model's provider, name, limits and traits from "provider/model". Errors point at the
 * node. */
int providers_resolve(struct loader *loader, const struct node *node, const char *reference,
                      struct model *model);

/* The built-in provider with the same name, or else the one whose service is at the same host. NULL
 * if there is none. */
const char *provider_vendor(const struct provider *provider);

/* Whether it runs on the user's own hardware. */
bool provider_is_free(const struct provider *provider);

/* The variable that holds the API key of each built-in provider in turn, and then NULL. */
const char *providers_key_variable(size_t index);
/* The same for one provider. NULL if it needs no key, or is not built in. */
const char *providers_key_variable_of(const char *name);
#endif
