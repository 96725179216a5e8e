/* compiled.h - a checked document, with what its keywords need prepared. */
#ifndef COMMON_SCHEMA_COMPILED_H
#define COMMON_SCHEMA_COMPILED_H
#include "common/schema/schema.h"

/* Of schemas within schemas, counting each $ref that is followed. */
#define SCHEMA_DEPTH_MAX 512

struct schema {
    json_t *document;
    GHashTable *targets;  /* the operand of each $ref, to the schema that it names */
    GHashTable *choices;  /* the operand of each enum, to an object keyed by value_identity */
    GHashTable *patterns; /* text to struct pattern */
};
#endif
