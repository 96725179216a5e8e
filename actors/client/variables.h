/* variables.h - whether a private worker started from here would have what a pipeline needs. */
#ifndef ACTORS_CLIENT_VARIABLES_H
#define ACTORS_CLIENT_VARIABLES_H
#include "common/protocol/types.h"

/* Fails if a variable that holds one of its keys, or that its commands were given, is not set. */
int variables_check(const struct pipeline *pipeline, struct error *err);
/* Checks only the variables that the pipeline's commands were given. */
int variables_check_commands(const struct pipeline *pipeline, struct error *err);
#endif
