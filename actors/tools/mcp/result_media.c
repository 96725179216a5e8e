#include "actors/tools/mcp/result_media.h"

#include <string.h>

/* An image has no name of its own, so it is named by its place in the result. */
static const char *name_of(const json_t *block, enum media_type type, size_t index,
                           struct arena *arena)
{
    const char *uri = member_text(member(block, "resource"), "uri");
    if (*uri && !g_str_has_suffix(uri, "/"))
        return uri;
    return arena_printf(arena, "part-%zu.%s", index + 1, strchr(media_type_names[type], '/') + 1);
}

struct media_file_list result_take_media(json_t *result, struct arena *arena)
{
    json_t *blocks = member(result, "content");
    struct media_file *files = arena_new(arena, struct media_file, json_array_size(blocks));
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(blocks); i++) {
        const json_t *block = json_array_get(blocks, i);
        const char *base64 = member_is(block, "type", "image")
                                 ? member_text(block, "data")
                                 : member_text(member(block, "resource"), "blob");
        struct bytes content = {0};
        if (*base64)
            content.data = arena_adopt(arena, g_base64_decode(base64, &content.size));
        enum media_type type = media_type_of(content);
        if (!type)
            continue;
        struct error err;
        const char *note =
            media_inspect(name_of(block, type, i, arena), content, &files[count], arena, &err) < 0
                ? arena_printf(arena, "[not shown: %s]", err.text)
                : arena_printf(arena, "[file: %s]",
                               attachment_describe(&files[count++].attachment, arena));
        json_array_set_new(blocks, i, json_pack("{ss ss}", "type", "text", "text", note));
    }
    return (struct media_file_list){files, count};
}
