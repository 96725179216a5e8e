#include "common/base/loose_json.h"

#include <string.h>

#include "common/base/json.h"
#include "common/base/text.h"

#define ESCAPE_LENGTH 6 /* \uXXXX */

/* The UTF-16 unit of the \u escape at `at`, or -1. */
static int escaped_unit(const char *at)
{
    if (at[0] != '\\' || at[1] != 'u')
        return -1;
    int unit = 0;
    for (int i = 2; i < ESCAPE_LENGTH; i++) {
        if (!g_ascii_isxdigit(at[i]))
            return -1;
        unit = unit * 16 + g_ascii_xdigit_value(at[i]);
    }
    return unit;
}

static bool is_high_surrogate(int unit)
{
    return unit >= 0xD800 && unit < 0xDC00;
}

static bool is_low_surrogate(int unit)
{
    return unit >= 0xDC00 && unit < 0xE000;
}

/* Returns the length of the escape that it consumed. */
static int copy_escape(GString *out, const char *at)
{
    int unit = escaped_unit(at);
    int length = at[1] ? 2 : 1;
    if (is_high_surrogate(unit) && is_low_surrogate(escaped_unit(at + ESCAPE_LENGTH))) {
        length = 2 * ESCAPE_LENGTH;
    } else if (unit == 0 || is_high_surrogate(unit) || is_low_surrogate(unit)) {
        g_string_append(out, "\\ufffd");
        return ESCAPE_LENGTH;
    }
    g_string_append_len(out, at, length);
    return length;
}

static char *repair(const char *bytes, size_t size)
{
    g_autofree char *text = text_from_bytes(bytes, size);
    GString *out = g_string_sized_new(size);
    for (const char *at = text; *at;) {
        if (*at == '\\')
            at += copy_escape(out, at);
        else
            g_string_append_c(out, *at++);
    }
    return g_string_free(out, FALSE);
}

json_t *loose_parse(const char *bytes, size_t size)
{
    json_t *value = json_read_bytes(bytes, size, 0, NULL);
    if (value)
        return value;
    g_autofree char *repaired = repair(bytes, size);
    return json_read(repaired, 0, NULL);
}

json_t *loose_parse_object(const char *text)
{
    json_auto_t *value = loose_parse(text, strlen(text));
    return json_is_object(value) ? json_incref(value) : NULL;
}

char *json_text(const json_t *value)
{
    return json_write(value, JSON_COMPACT);
}

json_t *member(const json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);
    return json_is_null(value) ? NULL : value;
}

const char *member_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

bool member_is(const json_t *object, const char *key, const char *text)
{
    return g_str_equal(member_text(object, key), text);
}
