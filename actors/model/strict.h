/* strict.h - whether a provider can hold a model to a JSON Schema. One that it cannot is refused
 * with the whole request, so anything not known to be accepted counts against a schema. */
#ifndef ACTORS_MODEL_STRICT_H
#define ACTORS_MODEL_STRICT_H
#include "actors/model/json.h"
#include "common/protocol/types.h"

bool strict_accepts(enum api api, json_t *schema);
#endif
