#include "actors/tools/mcp/headers.h"

#include <string.h>

#define ENCODED_PREFIX "=?base64?"
#define ENCODED_SUFFIX "?="

void headers_add(GArray *headers, const char *name, const char *value)
{
    struct http_header header = {name, value};
    g_array_append_val(headers, header);
}

static bool travels_unchanged(const char *value)
{
    return g_str_is_ascii(value) && http_is_header_value(value) && !g_str_has_prefix(value, " ") &&
           !g_str_has_suffix(value, " ") &&
           !(g_str_has_prefix(value, ENCODED_PREFIX) && g_str_has_suffix(value, ENCODED_SUFFIX));
}

static void add_value(GArray *headers, const char *name, const json_t *value, struct arena *arena)
{
    if (!json_is_string(value) && !json_is_number(value) && !json_is_boolean(value))
        return;
    const char *text =
        json_is_string(value) ? json_string_value(value) : arena_adopt(arena, json_text(value));
    if (!travels_unchanged(text)) {
        g_autofree char *encoded = g_base64_encode((const guchar *)text, strlen(text));
        text = arena_printf(arena, ENCODED_PREFIX "%s" ENCODED_SUFFIX, encoded);
    }
    headers_add(headers, name, text);
}

static void add_arguments(GArray *headers, const json_t *schema, json_t *value, struct arena *arena)
{
    const char *suffix = member_text(schema, "x-mcp-header");
    if (*suffix)
        add_value(headers, arena_printf(arena, "Mcp-Param-%s", suffix), value, arena);
    const char *key;
    json_t *inner;
    json_object_foreach (value, key, inner)
        add_arguments(headers, member(member(schema, "properties"), key), inner, arena);
}

void headers_mirror(GArray *headers, const json_t *request, const json_t *input_schema,
                    struct arena *arena)
{
    const json_t *params = member(request, "params");
    add_value(headers, "Mcp-Method", member(request, "method"), arena);
    add_value(headers, "Mcp-Name", member(params, "name"), arena);
    add_arguments(headers, input_schema, member(params, "arguments"), arena);
}
