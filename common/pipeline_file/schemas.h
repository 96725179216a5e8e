/* schemas.h - JSON Schemas that are written in the file. */
#ifndef COMMON_PIPELINE_FILE_SCHEMAS_H
#define COMMON_PIPELINE_FILE_SCHEMAS_H
#include "common/pipeline_file/keys.h"

/* const char *: JSON text that schema_compile accepts, with its keys in the file's order. */
key_reader read_schema;
#endif
