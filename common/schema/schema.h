/* schema.h - JSON Schema, draft 2020-12: the keywords in the table of keywords.c. */
#ifndef COMMON_SCHEMA_SCHEMA_H
#define COMMON_SCHEMA_SCHEMA_H
#include <jansson.h>

#include "common/base/error.h"

typedef struct schema Schema;

/* Copies the document. Refuses, saying where: an unsupported or malformed keyword, a bad pattern,
 * and a $ref that is not local or that loops without going deeper into the value. */
struct schema *schema_compile(const json_t *document, struct error *err);
/* The same. A refusal also sets *location to the JSON pointer of the fault, which the caller
 * frees. */
struct schema *schema_compile_locating(const json_t *document, char **location, struct error *err);
void schema_destroy(struct schema *schema);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Schema, schema_destroy)

/* The error is one line for a model to act on: the first few faults, each with its path, what was
 * wanted and what came. A value that is too deep or too slow to check fails, and says so. */
int schema_validate(const struct schema *schema, const json_t *value, struct error *err);
#endif
