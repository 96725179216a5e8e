#include "actors/tools/mcp/render.h"

#include <string.h>

#include "common/base/text.h"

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

char *render_result(const json_t *result)
{
    GString *out = g_string_new(NULL);
    const json_t *blocks = member(result, "content");
    bool has_text = false;
    for (size_t i = 0; i < json_array_size(blocks); i++) {
        const json_t *block = json_array_get(blocks, i);
        has_text |= !text_is_blank(member_text(block, "text"));
        start_line(out);
        render_block(out, block);
    }
    /* A server that gives both repeats the one in the other. */
    const json_t *structured = member(result, "structuredContent");
    if (structured && !has_text) {
        g_autofree char *text = json_text(structured);
        start_line(out);
        g_string_append(out, text);
    }
    if (out->len == 0)
        g_string_append(out, "[no content]");
    return g_string_free(out, FALSE);
}
