/* schema_fields.h - what a JSON Schema says of the fields of a value, as far as a check of the
 * pipeline file needs it. Each schema is a part of `document`, and each result is borrowed. */
#ifndef ACTORS_LOADER_SCHEMA_FIELDS_H
#define ACTORS_LOADER_SCHEMA_FIELDS_H
#include "common/base/arena.h"
#include "common/base/json.h"

/* Follows references into $defs, which is where generated schemas keep their enums. */
json_t *schema_resolve(json_t *document, json_t *schema);
/* The value of one of its keywords, such as "properties"; or NULL. */
json_t *schema_keyword(json_t *document, json_t *schema, const char *keyword);
bool schema_allows_type(json_t *document, json_t *schema, const char *type);
/* The remedy for a field that is not among the properties. */
const char *schema_field_advice(json_t *properties, const char *field, struct arena *arena);
#endif
