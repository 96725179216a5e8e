/* modernise.h - rewrites a tool's schema in the form that every model API accepts. */
#ifndef COMMON_SCHEMA_MODERNISE_H
#define COMMON_SCHEMA_MODERNISE_H
#include <jansson.h>

/* In place, on an object. The result may allow more than the original, so validate against that. */
void schema_modernise(json_t *schema);
#endif
