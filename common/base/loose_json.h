/* loose_json.h - reading the JSON of providers and models, which is not always quite JSON. Every
 * string in a value from here is text: valid UTF-8 with no NUL. */
#ifndef COMMON_BASE_LOOSE_JSON_H
#define COMMON_BASE_LOOSE_JSON_H
#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

/* An object or an array, or NULL. NULs, lone surrogates and invalid bytes become U+FFFD. */
json_t *loose_parse(const char *bytes, size_t size);
/* NULL unless the text is an object. */
json_t *loose_parse_object(const char *text);

/* Compact, with keys in the order they were set. Free it with g_free. */
char *json_text(const json_t *value);

/* These accept any value as `object`, and NULL. A null member counts as absent. */
json_t *member(const json_t *object, const char *key);
/* "" unless the member is a string. */
const char *member_text(const json_t *object, const char *key);
bool member_is(const json_t *object, const char *key, const char *text);
#endif
