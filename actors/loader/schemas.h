/* schemas.h - JSON Schemas that are written in the file. */
#ifndef ACTORS_LOADER_SCHEMAS_H
#define ACTORS_LOADER_SCHEMAS_H
#include "actors/loader/keys.h"

/* const char *: JSON text that schema_compile accepts, with its keys in the file's order. */
key_reader read_schema;
#endif
