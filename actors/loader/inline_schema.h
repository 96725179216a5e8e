/* inline_schema.h - JSON Schemas that are written in the file, or in files that it names with $ref.
 */
#ifndef ACTORS_LOADER_INLINE_SCHEMA_H
#define ACTORS_LOADER_INLINE_SCHEMA_H
#include "actors/loader/map_keys.h"

/* Reads a const char *: JSON text that schema_compile accepts, with its keys in the file's
 * order. */
key_reader read_schema;
/* const char *: any value, as JSON text. */
key_reader read_json;
#endif
