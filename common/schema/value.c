#include "common/schema/value.h"

#include <string.h>

#include "common/base/text.h"

bool value_is(const json_t *value, const char *type)
{
    static const char *const names[] = {
        [JSON_OBJECT] = "object",  [JSON_ARRAY] = "array", [JSON_STRING] = "string",
        [JSON_INTEGER] = "number", [JSON_REAL] = "number", [JSON_TRUE] = "boolean",
        [JSON_FALSE] = "boolean",  [JSON_NULL] = "null",
    };
    if (strcmp(type, "integer") == 0)
        return json_is_number(value) && json_number_is_whole(value);
    return strcmp(type, names[json_typeof(value)]) == 0;
}

bool value_has_type(const json_t *value, const json_t *types)
{
    if (json_is_string(types))
        return value_is(value, json_string_value(types));
    for (size_t i = 0; i < json_array_size(types); i++)
        if (value_has_type(value, json_array_get(types, i)))
            return true;
    return false;
}

bool value_equals(const json_t *a, const json_t *b)
{
    if (json_is_number(a) && json_is_number(b))
        return json_number_compare(a, b) == 0;
    if (json_typeof(a) != json_typeof(b))
        return false;
    g_autofree char *identity_a = json_identity(a);
    g_autofree char *identity_b = json_identity(b);
    return g_str_equal(identity_a, identity_b);
}

char *value_show(const json_t *value, size_t bytes_max)
{
    g_autofree char *text = json_write(value, 0);
    size_t length = text_fit(text, bytes_max);
    return g_strdup_printf("%.*s%s", (int)length, text, text[length] ? "..." : "");
}
