/* effort.h - how each API, vendor and generation of Claude is told how hard to reason. */
#ifndef ACTORS_MODEL_EFFORT_H
#define ACTORS_MODEL_EFFORT_H
#include <jansson.h>

#include "common/protocol/types.h"

/* A new object to merge into the request's body. It is empty if the model has no effort set. */
json_t *effort_fields(const struct model *model);

/* Fails if the provider is known to refuse the model's effort, alone or with its other settings. */
int effort_check(const struct model *model, struct error *err);

/* The part of max_tokens that the model's `request` sets aside for reasoning, or 0. */
int64_t effort_requested_tokens(const struct model *model);
#endif
