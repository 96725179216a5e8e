/* json.h - reads and writes JSON so that every number keeps its digits.
 *
 * jansson holds a number as a 64-bit integer or a double, which would round 0.12345678901234567890
 * and refuse 2^64. Use these functions in place of json_loads, json_dumps and json_deep_copy for
 * anything that a user, a model or a tool wrote. The values are ordinary jansson values: any number
 * that is not a 64-bit integer is a real that holds the nearest double. All are thread-safe. */
#ifndef COMMON_BASE_JSON_H
#define COMMON_BASE_JSON_H
#include <glib.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/* As json_loads and json_loadb. `problem` may be NULL. */
json_t *json_read(const char *text, size_t flags, json_error_t *problem);
json_t *json_read_bytes(const char *bytes, size_t size, size_t flags, json_error_t *problem);

/* Any value, on one line; "" for NULL. The flags are JSON_COMPACT and JSON_SORT_KEYS. A number is
 * written as it was read, or else with the fewest digits that identify it. Free it with g_free. */
char *json_write(const json_t *value, size_t flags);

/* The same, at the end of `out`. */
void json_append(GString *out, const json_t *value, size_t flags);

/* A copy that shares no array or object with the original. */
json_t *json_clone(json_t *value);

/* These three take JSON numbers, and use all of their digits, not the nearest double. */
int json_number_compare(const json_t *a, const json_t *b);
bool json_number_is_whole(const json_t *number);
bool json_number_is_multiple(const json_t *number, uint64_t unit);

/* Text that two values share exactly when they are equal, as 1.0 and 1 are. Free it with g_free. */
char *json_identity(const json_t *value);
#endif
