/* shape_json.h - structs as JSON, for people and their scripts. */
#ifndef COMMON_PROTOCOL_SHAPE_JSON_H
#define COMMON_PROTOCOL_SHAPE_JSON_H
#include "common/base/json.h"
#include "common/protocol/shape.h"

/* One object with the fields of all the parts. Caller owns it. */
json_t *parts_to_json(const struct part *parts, size_t part_count);
json_t *shape_to_json(const struct shape *shape, const void *value);

/* The reverse, with the checks of shape_unpack. Not for a shape that has bytes or JSON in it. */
int shape_from_json(json_t *object, const struct shape *shape, void *value, struct arena *arena,
                    struct error *err);

/* Compact, and ended by a newline. Caller frees. */
char *json_to_line(const json_t *value);
#endif
