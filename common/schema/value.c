#include "common/schema/value.h"

#include <glib.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"

/* With more digits, 0.1 would be shown as 0.10000000000000001. */
#define SHOWN_DIGITS 15

long double value_number(const json_t *number)
{
    return json_is_integer(number) ? (long double)json_integer_value(number)
                                   : json_real_value(number);
}

bool value_is(const json_t *value, const char *type)
{
    static const char *const names[] = {
        [JSON_OBJECT] = "object",  [JSON_ARRAY] = "array", [JSON_STRING] = "string",
        [JSON_INTEGER] = "number", [JSON_REAL] = "number", [JSON_TRUE] = "boolean",
        [JSON_FALSE] = "boolean",  [JSON_NULL] = "null",
    };
    if (strcmp(type, "integer") == 0)
        return json_is_number(value) && truncl(value_number(value)) == value_number(value);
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

/* A new reference, in which whole reals have become integers. */
static json_t *normalized(json_t *value)
{
    double real = json_real_value(value);
    if (json_is_real(value) && real == trunc(real) && real >= -0x1p63 && real < 0x1p63)
        return json_integer((json_int_t)real);
    if (!json_is_array(value) && !json_is_object(value))
        return json_incref(value);
    json_t *copy = json_is_array(value) ? json_array() : json_object();
    for (size_t i = 0; i < json_array_size(value); i++)
        json_array_append_new(copy, normalized(json_array_get(value, i)));
    const char *key;
    json_t *member;
    json_object_foreach (value, key, member)
        json_object_set_new(copy, key, normalized(member));
    return copy;
}

struct dump {
    GString *text;
    size_t bytes_max;
};

static int on_dumped(const char *bytes, size_t size, void *data)
{
    struct dump *dump = data;
    g_string_append_len(dump->text, bytes, (gssize)size);
    return dump->text->len > dump->bytes_max ? -1 : 0;
}

static char *dump_within(const json_t *value, size_t flags, size_t bytes_max)
{
    struct dump dump = {g_string_new(NULL), bytes_max};
    json_dump_callback(value, on_dumped, &dump, flags | JSON_ENCODE_ANY);
    if (dump.text->len > bytes_max)
        g_string_append(g_string_truncate(dump.text, text_fit(dump.text->str, bytes_max)), "...");
    return g_string_free(dump.text, FALSE);
}

char *value_identity(json_t *value)
{
    json_auto_t *normal = normalized(value);
    return dump_within(normal, JSON_COMPACT | JSON_SORT_KEYS, G_MAXSIZE);
}

bool value_equals(json_t *a, json_t *b)
{
    if (json_is_number(a) && json_is_number(b))
        return value_number(a) == value_number(b);
    if (json_typeof(a) != json_typeof(b))
        return false;
    json_auto_t *normal_a = normalized(a);
    json_auto_t *normal_b = normalized(b);
    return json_equal(normal_a, normal_b);
}

char *value_show(const json_t *value, size_t bytes_max)
{
    return dump_within(value, JSON_REAL_PRECISION(SHOWN_DIGITS), bytes_max);
}
