/* value.h - JSON values as JSON Schema sees them: 1.0 is an integer, and equals 1. */
#ifndef COMMON_SCHEMA_VALUE_H
#define COMMON_SCHEMA_VALUE_H
#include "common/base/json.h"

/* `types` is the operand of "type": a name, or a list of them. */
bool value_has_type(const json_t *value, const json_t *types);
bool value_is(const json_t *value, const char *type);

bool value_equals(const json_t *a, const json_t *b);

/* For an error: as JSON, with "..." for what does not fit. Caller frees. */
char *value_show(const json_t *value, size_t bytes_max);
#endif
