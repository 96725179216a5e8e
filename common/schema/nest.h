/* nest.h - makes one schema a part of another. */
#ifndef COMMON_SCHEMA_NEST_H
#define COMMON_SCHEMA_NEST_H
#include "common/base/json.h"

/* The schema in `text`, ready to stand at `location`, a pointer such as "#/properties/topic". The
 * caller owns it. */
json_t *schema_nested(const char *text, const char *location);
#endif
