/* strict.h - whether a provider can hold a model to a JSON Schema. One that it cannot is refused
 * with the whole request, so anything not known to be accepted counts against a schema. */
#ifndef ACTORS_MODEL_STRICT_H
#define ACTORS_MODEL_STRICT_H
#include "common/base/loose_json.h"
#include "common/protocol/types.h"

bool strict_accepts(enum api api, json_t *schema);

/* Respells each enum that has a list of types as a choice of enums with one type each. Anthropic
 * refuses the first form, which is how most generators write an enum that may be null. */
void strict_split_nullable_enums(json_t *schema);
#endif
