#include "actors/tools/mcp/render.h"

#include <string.h>

#include "common/base/json.h"

/* Each comparison reads the whole value, so a result with very many blocks must not make them all.
 */
#define COMPARED_BLOCKS_MAX 8

static void start_line(GString *out)
{
    if (out->len > 0 && out->str[out->len - 1] != '\n')
        g_string_append_c(out, '\n');
}

static void append_detail(GString *out, const json_t *object, const char *key)
{
    const char *text = member_text(object, key);
    if (*text)
        g_string_append_printf(out, ", %s", text);
}

static size_t decoded_bytes(const char *base64)
{
    return strcspn(base64, "=") * 3 / 4;
}

static void note_binary(GString *out, const char *kind, const json_t *holder, const char *key)
{
    g_string_append_printf(out, "[%s not shown", kind);
    append_detail(out, holder, "uri");
    append_detail(out, holder, "mimeType");
    g_string_append_printf(out, ", %zu bytes]", decoded_bytes(member_text(holder, key)));
}

static void render_block(GString *out, const json_t *block)
{
    const char *type = member_text(block, "type");
    const json_t *resource = member(block, "resource");
    if (g_str_equal(type, "text")) {
        g_string_append(out, member_text(block, "text"));
    } else if (g_str_equal(type, "image") || g_str_equal(type, "audio")) {
        note_binary(out, type, block, "data");
    } else if (g_str_equal(type, "resource_link")) {
        g_string_append_printf(out, "[link to %s", member_text(block, "uri"));
        append_detail(out, block, "name");
        append_detail(out, block, "description");
        g_string_append_c(out, ']');
    } else if (member(resource, "text")) {
        g_string_append_printf(out, "[resource %s]\n%s", member_text(resource, "uri"),
                               member_text(resource, "text"));
    } else if (resource) {
        note_binary(out, "resource", resource, "blob");
    } else {
        g_string_append_printf(out, "[content of the type \"%s\" not shown]", type);
    }
}

static bool block_shows(const json_t *block, const json_t *value)
{
    const char *text = member_text(block, "text");
    if (json_equal(block, value) || g_strcmp0(json_string_value(value), text) == 0)
        return true;
    json_auto_t *parsed = json_read(text, JSON_DECODE_ANY, NULL);
    if (!parsed)
        return false;
    g_autofree char *shown = json_identity(parsed);
    g_autofree char *wanted = json_identity(value);
    return g_str_equal(shown, wanted);
}

/* In one block, or a list with one block for each item. */
static bool blocks_show(const json_t *blocks, const json_t *value)
{
    size_t count = json_array_size(blocks);
    bool shows_items = count && count == json_array_size(value);
    for (size_t i = 0; i < count; i++) {
        if (i < COMPARED_BLOCKS_MAX && block_shows(json_array_get(blocks, i), value))
            return true;
        shows_items =
            shows_items && block_shows(json_array_get(blocks, i), json_array_get(value, i));
    }
    return shows_items;
}

/* Most servers repeat their structured content as text, and the model need not read it twice. The
 * SDKs put a value that is not an object under one key, such as "result". */
static bool is_repeated(const json_t *structured, const json_t *blocks)
{
    return blocks_show(blocks, structured) ||
           (json_object_size(structured) == 1 &&
            blocks_show(blocks, json_object_iter_value(json_object_iter((json_t *)structured))));
}

char *render_result(const json_t *result)
{
    GString *out = g_string_new(NULL);
    const json_t *blocks = member(result, "content");
    for (size_t i = 0; i < json_array_size(blocks); i++) {
        const json_t *block = json_array_get(blocks, i);
        start_line(out);
        render_block(out, block);
    }
    const json_t *structured = member(result, "structuredContent");
    if (structured && !is_repeated(structured, blocks)) {
        g_autofree char *text = json_text(structured);
        start_line(out);
        g_string_append(out, text);
    }
    if (out->len == 0)
        g_string_append(out, "[no content]");
    return g_string_free(out, FALSE);
}
