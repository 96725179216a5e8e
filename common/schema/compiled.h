/* compiled.h - a checked document, with what its keywords need prepared. */
#ifndef COMMON_SCHEMA_COMPILED_H
#define COMMON_SCHEMA_COMPILED_H
#include "common/schema/schema.h"

/* How deeply schemas may nest, counting each $ref that is followed. */
#define SCHEMA_DEPTH_MAX 512

struct schema {
    json_t *document;
    GHashTable *targets; /* the operand of each $ref, to the schema that it names */
    /* From the operand of each enum to an object whose keys are the json_identity of its values. */
    GHashTable *choices;
    GHashTable *patterns; /* text to struct pattern */
};
#endif
