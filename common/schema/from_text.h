/* from_text.h - schemas and tool arguments that are held as JSON text. */
#ifndef COMMON_SCHEMA_FROM_TEXT_H
#define COMMON_SCHEMA_FROM_TEXT_H
#include "common/base/json.h"
#include "common/schema/schema.h"

struct schema *compile_schema_text(const char *text, struct error *err);

/* A call's arguments, which the caller owns; or NULL, with the reason. The schema may be NULL. */
json_t *parse_arguments(const char *text, const struct schema *schema, struct error *err);
#endif
